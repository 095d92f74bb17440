# shellcheck shell=sh disable=SC2153 # STATE comes from common.sh.
# Usage: put-back.sh COMPONENT timer|failed|withdrawn WORDS READERS
# Puts the kept files back and restarts what read the others. The host's own timer runs it too.
# READERS stands in for the list that a change of format 2 has not kept.
component=$1 cause=$2 words=$3 readers=$4
folder=$CHANGES/$component
lock_changes
state=$(cat "$folder/state" 2>/dev/null) || exit 0
[ "$cause" != timer ] || [ "$state" = open ] || exit 0

put_back() {
  if [ ! -e "$folder/files$1" ]; then
    case $1 in "$UNIT_FOLDER"/*/*) ;; "$UNIT_FOLDER"/*.service) stop_service "${1##*/}" ;; esac
    rm -f "$1"
    return
  fi
  case $1 in
    # The first may be a mount point, and neither can be renamed.
    /etc/hosts | /proc/*) cat "$folder/files$1" >"$1" ;;
    *)
      # The kubelet passes over a manifest whose name begins with a dot.
      cp -p "$folder/files$1" "${1%/*}/.metalflow-put-back"
      mv "${1%/*}/.metalflow-put-back" "$1"
      ;;
  esac
}

# Also once it has expired: a slow attempt may have written its files after the timer had fired.
due=''
if [ "$state" != failed ]; then
  [ "$cause" != failed ] || put "$folder/words" "$words"
  [ "$cause" != timer ] || [ -e "$folder/health" ] || put "$folder/health" "$(sh "$folder/health.sh")"
  # Noted first, so that a run which is cut short still owes the restarts.
  replaced_files "$folder" >>"$folder/restored"
  replaced_files "$folder" | while read -r file; do put_back "$file"; done
  [ ! -e "$folder/readers" ] || readers=$(cat "$folder/readers")
  due=$(echo "$readers" | while read -r process file; do
    if [ "$process" ] && grep -qF -- "$file" "$folder/restored"; then echo "$process"; fi
  done | awk '!seen[$0]++')
  for process in $due; do
    # A service that will not start must not keep the change open, and so on the other nodes.
    case $process in
      boot-loader) update_boot_loader || : ;;
      # The next plan then takes the host through the gate again, with the drain that its reboot needs.
      boot) rm -f "$STATE/prepared" ;;
      *) if service_is_enabled "$process" || service_is_running "$process"; then restart_service "$process" || :; fi ;;
    esac
  done
  pods=$(for pod in $STATIC_PODS; do grep -qxF "$MANIFESTS/$pod.yaml" "$folder/restored" && printf '%s ' "$pod" || :; done)
  if [ "$pods" ] && service_is_enabled kubelet; then (restart_control_plane '' "$pods") || :; fi
  rm -f /run/metalflow-restarts-due
  if [ "$cause" = failed ]; then put "$folder/state" failed; else put "$folder/state" expired; fi
  rm "$folder/restored"
fi
disarm_timer "metalflow-put-back-$component"
sync -f "$folder" /etc
# The new boot may be what has cut the way to the host, and it was drained for that boot.
if [ "$cause" = timer ] && echo "$due" | grep -qx boot && [ "$(boot_id)" != "$(cat "$folder/boot")" ]; then
  reboot_once "$(boot_id)"
fi
