# shellcheck shell=sh
# Usage: set-up-kernel.sh KEEP_SWAP SYSCTL_FILE...
keep_swap=$1
shift
grep -qw overlay /proc/filesystems || modprobe overlay
[ -d /proc/sys/net/bridge ] || modprobe br_netfilter
for file; do [ "$(cat "$file")" = 1 ] || echo 1 >"$file"; done

[ -z "$keep_swap" ] || exit 0
if [ "$(wc -l </proc/swaps)" -gt 1 ]; then turn_swap_off; fi
swap='^[^#[:space:]]+[[:space:]]+[^[:space:]]+[[:space:]]+swap[[:space:]]'
if grep -qsE "$swap" /etc/fstab; then sed -i -E "/$swap/s/^/# /" /etc/fstab; fi
