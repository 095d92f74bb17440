#!/bin/bash
# Usage: tools.sh FOLDER BASE PACKAGE...
# Unpacks the programs of Debian's packages. To install them would start their services on this machine.
set -euo pipefail
source "$(dirname "$0")/apt.sh"
folder=$1 base=$2
shift 2

use_suite "$base" bookworm
cd "$work"
apt-get -q download "$@"
for deb in *.deb; do dpkg-deb --extract "$deb" unpacked; done
cp unpacked/usr/bin/* "$folder"
