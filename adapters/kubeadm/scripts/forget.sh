# shellcheck shell=sh
# Usage: forget.sh COMPONENT
lock_changes
drop_change "$1"
