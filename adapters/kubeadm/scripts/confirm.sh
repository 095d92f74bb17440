# shellcheck shell=sh
# Usage: confirm.sh COMPONENT. Does nothing if the timer has been quicker.
lock_changes
[ "$(cat "$CHANGES/$1/state")" = open ] || exit 0
put "$CHANGES/$1/state" passed
disarm_timer "metalflow-put-back-$1"
sync -f "$CHANGES" /etc
