# shellcheck shell=sh
# What the other scripts need of apt and systemd. Each OS has a file with these functions.

UNIT_FOLDER=/etc/systemd/system

reload_units() { systemctl daemon-reload; }
enable_service() { systemctl enable --quiet "$1"; }
stop_service() { systemctl disable --quiet --now "$1" 2>/dev/null || :; }
pause_service() { systemctl stop "$1"; }
service_is_enabled() { systemctl is-enabled --quiet "$1" 2>/dev/null; }
service_is_running() { systemctl is-active --quiet "$1"; }

start_service() {
  if service_is_running "$1" && service_is_enabled "$1"; then return; fi
  reload_units
  systemctl enable --quiet --now "$1"
}

restart_service() {
  reload_units
  systemctl reset-failed "$1" 2>/dev/null || :
  systemctl restart "$1"
}

# Prints "RUNNING STARTED_AT RESTARTS", with the time in seconds.
service_state() {
  TZ=UTC systemctl show -p ActiveState,ExecMainStartTimestamp,NRestarts "$1" | {
    running=no started=0 restarts=0
    while read -r property; do
      case $property in
        ActiveState=active | ActiveState=reloading | ActiveState=refreshing) running=yes ;;
        ExecMainStartTimestamp=*UTC) started=$(date -d "${property#*=}" +%s) ;;
        NRestarts=*) restarts=${property#*=} ;;
      esac
    done
    echo "$running $started $restarts"
  }
}

# Usage: service_log NAME [LINES]. Only what the service itself has printed.
service_log() { journalctl --quiet --output cat --lines "${2:-3}" "_SYSTEMD_UNIT=$1.service"; }

# Usage: arm_timer NAME SECONDS SCRIPT. A reboot starts the count again, and so does a second call.
arm_timer() {
  printf '[Service]\nType=oneshot\nExecStart=/bin/sh %s\n' "$3" >"$UNIT_FOLDER/$1.service"
  printf '[Timer]\nOnActiveSec=%s\nAccuracySec=1\n[Install]\nWantedBy=timers.target\n' "$2" >"$UNIT_FOLDER/$1.timer"
  chmod 644 "$UNIT_FOLDER/$1.service" "$UNIT_FOLDER/$1.timer"
  systemctl enable --quiet "$1.timer"
  systemctl restart "$1.timer"
}

disarm_timer() {
  [ -e "$UNIT_FOLDER/$1.timer" ] || return 0
  systemctl disable --quiet --no-reload --now "$1.timer" || :
  rm -f "$UNIT_FOLDER/$1.timer" "$UNIT_FOLDER/$1.service"
  reload_units
}

turn_swap_off() {
  swapoff -a
  systemctl mask swap.target
}

release_packages() { apt-mark unhold "$@" || :; }
# Prints "NAME VERSION hold|install" for each that is installed.
# shellcheck disable=SC2016 # The braces are dpkg's.
package_states() {
  dpkg-query -W -f '${db:Status-Status} ${Package} ${Version} ${db:Status-Want}\n' "$@" |
    sed -nE 's/^(installed|triggers-[a-z]+) //p'
}

has_boot_loader() { command -v update-grub >/dev/null && [ -e /boot/grub/grub.cfg ]; }
update_boot_loader() { update-grub; }

REBOOT_ASKED=/run/metalflow-reboot-asked

boot_id() { cat /proc/sys/kernel/random/boot_id; }
reboot_was_asked() { [ -e "$REBOOT_ASKED" ]; }

# Usage: reboot_once BOOT_ID
reboot_once() {
  [ "$(boot_id)" = "$1" ] && ! reboot_was_asked || return 0
  sync -f /var/lib/metalflow
  systemctl reboot
  touch "$REBOOT_ASKED"
}

# A kernel of another flavour, such as -rt-amd64 beside -amd64, is not a newer one.
boot_is_outdated() {
  [ ! -e /run/reboot-required ] || return 0
  running=$(uname -r)
  flavour=$(echo "$running" | sed -E 's/^[0-9.]+([-+](deb|bpo)?[0-9.]*[0-9])*(\+bpo)?//')
  for file in /boot/vmlinuz-*"$flavour"; do
    number=${file#/boot/vmlinuz-} && number=${number%"$flavour"}
    echo "$number" | grep -qE '^[0-9.]+([-+](deb|bpo)?[0-9.]*)*$' || continue
    if dpkg --compare-versions "$number" gt "${running%"$flavour"}"; then return 0; fi
  done
  return 1
}

other_rebooters() {
  ! grep -qsx kured /proc/[0-9]*/comm || echo kured
  [ -e /usr/bin/unattended-upgrade ] || return 0
  apt-config shell reboots Unattended-Upgrade::Automatic-Reboot/b | grep -q true && echo unattended-upgrades
}
