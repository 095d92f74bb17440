# shellcheck shell=sh
# Usage: set-kernel.sh [load MODULE -|unload MODULE -|write FILE VALUE]...
while [ "$#" -gt 0 ]; do
  case $1 in
    load) modprobe -- "$2" ;;
    # One that is in use stays until the next boot.
    unload) modprobe --remove -- "$2" 2>/dev/null || : ;;
    write) printf '%s\n' "$3" | dd of="$2" status=none ;;
  esac
  shift 3
done
