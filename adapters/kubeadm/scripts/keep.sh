# shellcheck shell=sh
# Usage: keep.sh COMPONENT DIGEST REQUEST ORDER SECONDS READERS HEALTH_SCRIPT PUT_BACK_SCRIPT [FILE]...
# Copies the files that a change is about to replace, and arms the timer that puts them back.
# READERS has a line "PROCESS FILE" for each file that a process reads.
# A second call for the same change keeps the first copies.
component=$1 digest=$2 request=$3 order=$4 seconds=$5 readers=$6 health=$7 put_back=$8
shift 8
folder=$CHANGES/$component
lock_changes

state=$(cat "$folder/state" 2>/dev/null || echo none)
if [ "$state" != none ] && [ "$(cat "$folder/digest")" != "$digest" ]; then
  echo "Another change of $component has not been put back yet." >&2
  exit 1
fi
case $state in
  passed | failed) exit 0 ;;
  none | expired)
    tries=0
    if [ "$state" = expired ]; then tries=$(cat "$folder/tries"); fi
    drop_change "$component"
    mkdir -p "$folder/files"
    for file; do
      echo "$file"
      case $file in
        # cp would copy the folders' modes too, and those of /proc let nobody write.
        /proc/*) mkdir -p "$folder/files${file%/*}" && cat "$file" >"$folder/files$file" ;;
        *) if [ -e "$file" ]; then cp -p --parents "$file" "$folder/files"; fi ;;
      esac
    done >"$folder/paths"
    put "$folder/readers" "$readers"
    put "$folder/boot" "$(boot_id)"
    put "$folder/digest" "$digest"
    put "$folder/request" "$request"
    put "$folder/order" "$order"
    put "$folder/kept-at" "$(date +%s)"
    put "$folder/tries" "$((tries + 1))"
    put "$folder/health.sh" "$health"
    put "$folder/put-back.sh" "$put_back"
    ;;
esac
arm_timer "metalflow-put-back-$component" "$seconds" "$folder/put-back.sh"
put "$folder/state" open
sync -f "$folder" /etc
