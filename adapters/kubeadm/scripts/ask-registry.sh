# shellcheck shell=sh
# Usage: ask-registry.sh URL HEADER CA CERTIFICATE KEY. Prints the headers of the answer. All but URL may be empty.
umask 077
work=$(mktemp -d /run/metalflow-login.XXXXXX)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit
url=$1
printf '%s\n' "$2" >header
printf %s "$3" >ca
printf %s "$4$5" >client
set -- --silent --show-error --max-time 20 --globoff --output /dev/null --dump-header - --header @header
[ ! -s ca ] || set -- "$@" --cacert ca --capath /etc/ssl/certs
[ ! -s client ] || set -- "$@" --cert ./client
curl "$@" --url "$url"
