# shellcheck shell=sh
# Usage: create-once.sh FILE TEXT. Writes TEXT unless FILE is there, and prints what it then holds.
lock_changes
mkdir -p "$(dirname "$1")"
[ -e "$1" ] || put "$1" "$2"
cat "$1"
