# shellcheck shell=sh
# Usage: observe.sh contents|fingerprint [KIND KEY ARGUMENT]... Only reads. The contents may hold secrets.
# A fingerprint has each file's size and time of change in place of its content, so it gives none away. It also
# differs on a copy of the disk.
exec 2>/dev/null
set +e
mode=$1
shift

module_state() {
  # A module that is built into the kernel shows only in what it provides.
  if [ -d "/sys/module/$(echo "$1" | tr - _)" ] || grep -qw -- "$1" /proc/filesystems ||
    { [ "$1" = br_netfilter ] && [ -d /proc/sys/net/bridge ]; }; then
    echo loaded
  elif modprobe --dry-run --first-time -- "$1" >/dev/null; then
    echo not loaded
  else
    modprobe --dry-run -- "$1" >/dev/null && echo loaded
  fi
}

observe() {
  paths='' packages=''
  while [ "$#" -gt 0 ]; do
    case $mode:$1 in
      contents:text) [ ! -f "$3" ] || field "text:$2" <"$3" ;;
      contents:hash) [ ! -e "$3" ] || find "$3" -type f ! -name '.metalflow*' -exec sha256sum {} + | field "hash:$2" ;;
      *:text | *:hash) [ ! -e "$3" ] || paths="$paths $3" ;;
      *:value)
        if [ -w "$3" ]; then field "kernel:$2" <"$3"
        # A module brings a folder of sysctls along, or adds to netfilter's.
        elif [ ! -d "${3%/*}" ] || [ "${3%/*}" = /proc/sys/net/netfilter ]; then line "later:$2" yes; fi
        ;;
      *:module) state=$(module_state "$3") && line "kernel:$2" "$state" ;;
      *:kernelArg)
        has_boot_loader && { tr ' ' '\n' </proc/cmdline | grep -qxF -- "$3" && echo set || echo not set; } | lines "kernel:$2"
        ;;
      *:package) packages="$packages $3" ;;
      *:service) service_is_enabled "$3" && line "enabled:$2" yes ;;
    esac
    shift 3
  done
  # shellcheck disable=SC2086 # Neither names nor these paths have spaces.
  [ -z "$packages" ] || package_states $packages | lines packages
  # shellcheck disable=SC2086
  [ -z "$paths" ] || find -H $paths -type f -printf '%p %s %C@\n' | sort
  sed '1d; s/ .*//' /proc/swaps | lines swap
}

if [ "$mode" = contents ]; then observe "$@"; else { observe "$@" && print_hardware; } | sha256sum | cut -c 1-12; fi
exit 0
