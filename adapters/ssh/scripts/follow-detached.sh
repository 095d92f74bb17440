# shellcheck shell=sh
# Usage: follow-detached.sh FOLDER SECONDS [RUN]
# Waits a while for a run to end, or with no RUN for the newest. It creates nothing where nothing has run.
if ! cd "$1" 2>/dev/null || [ ! -e lock ]; then
  echo none
  exit
fi
exec 9<lock
if flock -s -w "$2" 9; then running=; else running=yes; fi
run=${3-}
if [ -z "$run" ]; then
  run=$(readlink latest || echo none)
  [ ! -e "$run/collected" ] || run=none
fi

if [ -s "$run/status" ]; then
  echo "ended $(cat "$run/status") $(cat "$run/key")"
  tail -c 65536 "$run/output"
  # Ten runs are kept, so one that printed without end must not fill the disk.
  if [ "$(stat -c %s "$run/output")" -gt 4194304 ]; then
    (umask 077 && tail -c 4194304 "$run/output" >"$run/end.$$" && mv "$run/end.$$" "$run/output") || rm -f "$run/end.$$"
  fi
  touch "$run/collected"
elif [ "$running" ]; then
  echo running
  tail -c 2000 latest/output 2>/dev/null || :
else
  echo none
fi
