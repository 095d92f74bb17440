# shellcheck shell=bash
# Usage: on HOST <SCRIPT
on() {
  ssh -F /dev/null -i "$SSH_KEY" -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null \
    -o LogLevel=ERROR "root@$1" 'bash -ec "$(cat)"'
}
