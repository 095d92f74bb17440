import { hostAddress } from '../../network/address.js';
import { file, type NodeItem } from '../../node/items.js';
import { z } from '../../resource/zod.js';
import { feature, type Output } from '../feature.js';

const OUR_LINE = ' # Metalflow';

interface TimeService {
  /** The package and the service have this name. */
  name: string;
  path: string;
  /** The file's text. With no servers, that is the host's own, or nothing. */
  textFor: (servers: string[], present: string | undefined) => string | null | undefined;
  isShared?: boolean;
}

/** For a service that has no folder for further files. */
function inMainFile(name: string, path: string, options: string): TimeService {
  const textFor: TimeService['textFor'] = (servers, present) => {
    if (present === undefined && servers.length === 0) return undefined;
    const theirs = (present ?? '').replace(new RegExp(`^.*${OUR_LINE}\n`, 'gm'), '');
    return servers.map((server) => `server ${server}${options}${OUR_LINE}\n`).join('') + theirs;
  };
  return { name, path, textFor, isShared: true };
}

const TIMESYNCD: TimeService = {
  name: 'systemd-timesyncd',
  path: '/etc/systemd/timesyncd.conf.d/zz-metalflow.conf',
  // The empty line drops the servers of earlier files.
  textFor: (servers) => (servers.length ? `[Time]\nNTP=\nNTP=${servers.join(' ')}\n` : null),
};

const SERVICES: TimeService[] = [
  {
    name: 'chrony',
    path: '/etc/chrony/sources.d/metalflow.sources',
    textFor: (servers) => servers.map((server) => `server ${server} iburst prefer\n`).join('') || null,
  },
  inMainFile('ntpsec', '/etc/ntpsec/ntp.conf', ' iburst prefer'),
  inMainFile('ntp', '/etc/ntp.conf', ' iburst prefer'),
  inMainFile('openntpd', '/etc/openntpd/ntpd.conf', ''),
  TIMESYNCD,
];

const nodeOs = {
  timeServers: z.array(hostAddress).max(10).optional().describe("NTP servers, for the host's own time service."),
};

export const time = feature({
  nodeOs,
  change: { timeServers: 'held' },

  render({ os: { timeServers = [] } = {} }: { os?: Output<typeof nodeOs> }, node): NodeItem[] {
    const installed = SERVICES.filter(({ name }) => node.hasPackage(name));
    const used = timeServers.length ? (installed[0] ?? TIMESYNCD) : undefined;
    const files = SERVICES.map((service) => {
      const { name, path, textFor, isShared } = service;
      const readBy = service === used || installed.includes(service) ? [name] : [];
      return file(path, textFor(service === used ? timeServers : [], node.read(path)), {
        component: 'host',
        readBy,
        isShared,
      });
    });
    if (!used) return files;
    const gated = { name: used.name, component: 'host', repair: 'gated' } as const;
    return [{ kind: 'package', ...gated }, ...files, { kind: 'service', ...gated }];
  },
});
