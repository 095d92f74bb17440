# shellcheck shell=sh
# Usage: put-back.sh COMPONENT timer|failed|withdrawn [WORDS]
# Puts the kept files back and restarts what read the others. The host's own timer runs it too.
component=$1 cause=$2
folder=$CHANGES/$component
lock_changes
state=$(cat "$folder/state" 2>/dev/null) || exit 0
[ "$cause" != timer ] || [ "$state" = open ] || exit 0

# Also once it has expired: a slow attempt may have written its files after the timer had fired.
if [ "$state" != failed ]; then
  [ "$cause" != failed ] || put "$folder/words" "$3"
  [ "$cause" != timer ] || [ -e "$folder/health" ] || put "$folder/health" "$(sh "$folder/health.sh")"
  # Noted first, so that a run which is cut short still owes the restarts.
  replaced_files "$folder" >>"$folder/restored"
  replaced_files "$folder" | while read -r file; do
    if [ ! -e "$folder/files$file" ]; then
      case $file in *keepalived*) stop_service metalflow-keepalived ;; esac
      rm -f "$file"
    elif [ "$file" = /etc/hosts ]; then
      cat "$folder/files$file" >"$file"
    else
      # The kubelet passes over a manifest whose name begins with a dot.
      cp -p "$folder/files$file" "${file%/*}/.metalflow-put-back"
      mv "${file%/*}/.metalflow-put-back" "$file"
    fi
  done
  # A service that will not start must not keep the change open, and so on the other nodes.
  if grep -q -e containerd -e proxy.env "$folder/restored"; then restart_service containerd || :; fi
  if grep -q keepalived "$folder/restored" && service_is_running metalflow-keepalived; then restart_service metalflow-keepalived || :; fi
  if grep -q -e ^/var/lib/kubelet/ -e ^/etc/hosts "$folder/restored" || { [ "$component" = kubelet ] && [ -s "$folder/restored" ]; }; then
    restart_service kubelet || :
  fi
  if [ "$cause" = failed ]; then put "$folder/state" failed; else put "$folder/state" expired; fi
  rm "$folder/restored"
fi
disarm_timer "metalflow-put-back-$component"
sync -f "$folder" /etc
