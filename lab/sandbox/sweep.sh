#!/bin/bash
# Usage: sweep.sh FOLDER [CGROUP...]
# Waits for its input to close, as it does however the sandbox's owner ends, and removes what outlives processes.
folder=$1
shift
trap '' INT TERM HUP
read -r _

# The sandbox holds this lock until its last process is gone.
flock --wait 60 "$folder/running" true

for cgroup in "$@"; do
  for _ in $(seq 100); do
    [ -d "$cgroup" ] || break
    find "$cgroup" -depth -type d -exec rmdir {} + || sleep 0.1
  done
done

if [ -f "$folder/enabled-controllers" ]; then
  for controller in $(<"$folder/enabled-controllers"); do
    echo "-$controller" >/sys/fs/cgroup/cgroup.subtree_control
  done
fi

for _ in $(seq 20); do
  rm -rf --one-file-system "$folder" && break
  sleep 0.5
done
