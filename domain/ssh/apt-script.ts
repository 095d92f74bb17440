import {
  isMet,
  PACKAGE_NAME,
  PACKAGE_VERSION,
  withoutZeroEpoch,
  type HostPackages,
  type PackageWish,
} from './packages.js';
import { sh } from './shell.js';

/** A signed repository. */
export interface Repository {
  /** Names its files in /etc/apt. */
  name: string;
  url: string;
  /** The default, `/`, is a flat repository. */
  suite?: string;
  components?: string[];
  keyUrl: string;
}

export interface ProxySettings {
  HTTP_PROXY?: string;
  HTTPS_PROXY?: string;
  NO_PROXY?: string;
}

/** Lines that the script adds to apt's output. */
export const MARKS = { step: '== ', restart: 'Needs a restart: ', lock: 'Waiting for a lock: ' };

const LOCK_WAIT_SECONDS = 1800;
const LOCKED = '^(E: Could not get lock|dpkg: error: .*locked by another process)';

/** Set in the root shell itself, since sudo would drop them. */
export function aptEnvironment(proxy: ProxySettings = {}): Record<string, string> {
  const proxies = (['HTTP_PROXY', 'HTTPS_PROXY', 'NO_PROXY'] as const).flatMap((name) => {
    const value = proxy[name]?.trim();
    return value ? [[name, value] as const, [name.toLowerCase(), value] as const] : [];
  });
  return {
    DEBIAN_FRONTEND: 'noninteractive',
    APT_LISTCHANGES_FRONTEND: 'none',
    APT_LISTBUGS_FRONTEND: 'none',
    UCF_FORCE_CONFFOLD: '1',
    // Only lists: a restart would bounce services on a node that is not drained.
    NEEDRESTART_MODE: 'l',
    ...Object.fromEntries(proxies),
  };
}

// apt's own DPkg::Lock::Timeout covers neither the lock on the lists nor dpkg and apt-mark, and apt 1 lacks it.
// It reads its output back from the file of the detached command: a daemon that a package starts would hold a pipe open.
const FUNCTIONS = sh`work=$(mktemp -d); trap 'rm -rf "$work"' EXIT
exec 7>&1
deadline=$(($(date +%s) + ${LOCK_WAIT_SECONDS}))
step() { current=$1; printf '%s%s\n' ${MARKS.step} "$1"; }
patiently() {
  while :; do
    from=$(($(stat -L -c %s /dev/fd/7) + 1))
    if "$@" 7>&-; then return 0; else code=$?; fi
    holder=$(tail -c "+$from" /dev/fd/7 | grep -a -m 1 -E ${LOCKED}) || return "$code"
    printf '%s%s\n' ${MARKS.lock} "$holder"
    [ "$(date +%s)" -lt "$deadline" ] || exit "$code"
    sleep 2
    step "$current"
  done
}
is_package() { apt-cache show --no-all-versions -- "$1" 2>/dev/null | grep -qxF "Package: $1"; }`;

const APT_OPTIONS = [
  'Dpkg::Options::=--force-confdef',
  'Dpkg::Options::=--force-confold',
  'Dpkg::Use-Pty=0',
  'Acquire::Retries=1',
];

const FINISH_INTERRUPTED = `if [ -n "$(ls /var/lib/dpkg/updates)" ]; then
  step 'Finishing an interrupted run of dpkg'
  patiently dpkg --force-confdef --force-confold --configure -a || :
fi`;

// One broken source does not stand in the way of packages from the others.
const UPDATE = `step 'Updating the package lists'
patiently apt-get -q -o Acquire::Retries=1 update || :`;

const LIST_RESTARTS = sh`if command -v needrestart >/dev/null; then
  needrestart -b -r l 2>/dev/null | sed -n ${`s/^NEEDRESTART-SVC: /${MARKS.restart}/p`}
fi
[ ! -e /run/reboot-required ] || echo ${`${MARKS.restart}the host`}`;

/** Brings the host from `packages` to `wishes` in one transaction. Nothing if it is there already. */
export function aptScript(wishes: PackageWish[], packages: HostPackages, repository?: Repository): string | undefined {
  wishes.forEach(assertValid);
  const unmet = wishes.filter((wish) => !isMet(wish, packages.get(wish.name)));
  const toHold = wishes.filter((wish) => wish.hold && (unmet.includes(wish) || !packages.get(wish.name)?.held));
  const hold =
    toHold.length > 0 && sh`step 'Holding packages'; patiently apt-mark hold ${toHold.map(({ name }) => name)}`;
  if (unmet.length === 0) return hold ? [FUNCTIONS, hold].join('\n') : undefined;
  const installs = unmet.some(({ state }) => state !== 'absent');
  const sources = installs && [repository && repositoryScript(repository), UPDATE];
  return [FUNCTIONS, FINISH_INTERRUPTED, sources, transaction(wishes, unmet, packages), hold, LIST_RESTARTS]
    .flat()
    .filter(Boolean)
    .join('\n');
}

function assertValid({ name, version }: PackageWish): void {
  if (PACKAGE_NAME.test(name) && (version === undefined || PACKAGE_VERSION.test(version.replace(/\*$/, '0')))) return;
  throw new Error(`${JSON.stringify({ name, version })} is not a package that apt can be asked for.`);
}

function transaction(wishes: PackageWish[], unmet: PackageWish[], packages: HostPackages): string {
  const removes = unmet.some(({ state }) => state === 'absent');
  const argumentsOf = (wish: PackageWish): string[] => {
    const { name, version, state } = wish;
    const facts = packages.get(name);
    // With the architecture in between, apt cannot take the "-" for the end of another package's name.
    // An absent package is named too, so that nothing brings it back as a recommendation.
    if (state === 'absent')
      return [
        facts
          ? add(`${name}:${facts.architecture}-`)
          : `if ${sh`is_package ${name}`}; then ${add(`${name}:native-`)}; fi`,
      ];
    if (unmet.includes(wish))
      return [...exactNameGuard(name), add(version ? `${name}=${withoutZeroEpoch(version)}` : name)];
    // Naming what is right already makes apt refuse a transaction that would move or remove it.
    return facts && (version !== undefined || removes) ? [add(`${name}=${facts.version}`)] : [];
  };
  const flags = [
    ...APT_OPTIONS.flatMap((option) => ['-o', option]),
    ...(unmet.some(({ version }) => version) ? ['--allow-downgrades'] : []),
    ...(unmet.some(({ hold }) => hold) ? ['--allow-change-held-packages'] : []),
  ];
  const install = sh`patiently apt-get -q -y ${flags} install -- "$@"`;
  return [`step 'Changing packages'; set --`, ...wishes.flatMap(argumentsOf), install].join('\n');
}

function add(argument: string): string {
  return sh`set -- "$@" ${argument}`;
}

/** A name that no package has is, to apt, a regular expression if it holds "." or "+", and a removal if it ends in "-". */
function exactNameGuard(name: string): string[] {
  return /[.+]|-$/.test(name)
    ? [sh`is_package ${name} || { echo ${`No package has the exact name ${name}`}; exit 100; }`]
    : [];
}

/** The key is fetched every time, since its makers extend it in place. apt-helper needs no curl, and knows apt's proxy. */
function repositoryScript({ name, url, suite = '/', components = [], keyUrl }: Repository): string {
  if (!/^[-a-z0-9]+$/.test(name) || [url, suite, ...components].some((word) => !/^[^\s#[\]"]+$/.test(word))) {
    throw new Error(`The repository ${JSON.stringify(name)} cannot be written as a line of sources.list.`);
  }
  const list = `/etc/apt/sources.list.d/${name}.list`;
  return sh`step 'Fetching the key of the repository'
keyring=${`/etc/apt/keyrings/${name}`}
mkdir -p /etc/apt/keyrings /etc/apt/sources.list.d
if /usr/lib/apt/apt-helper -o APT::Sandbox::User=root download-file ${keyUrl} "$work/key"; then
  if grep -q 'BEGIN PGP PUBLIC KEY BLOCK' "$work/key"; then format=asc; else format=gpg; fi
  rm -f "$keyring.asc" "$keyring.gpg"; install -m 644 "$work/key" "$keyring.$format"
fi
if [ -e "$keyring.asc" ]; then keyring=$keyring.asc; else keyring=$keyring.gpg; fi
[ -e "$keyring" ]
printf 'deb [signed-by=%s] %s\n' "$keyring" ${[url, suite, ...components].join(' ')} >${list}
# A source that contradicts one of the host's own would break apt for everyone.
apt-get indextargets >/dev/null || { rm ${list}; exit 100; }`;
}
