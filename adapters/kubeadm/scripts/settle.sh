# shellcheck shell=sh
# Usage: settle.sh DIGEST. Notes the settings that the node now has, and drops the files that they replaced.
lock_changes
put "$STATE/configured" "$1"
drop_all_changes
