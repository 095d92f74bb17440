import { contains } from '../../network/subnets.js';
import { hostAddress } from '../../network/address.js';
import type { HostAddress } from '../../node/context.js';
import { PATHS, UNITS } from '../../node/paths.js';
import { z } from '../../resource/zod.js';
import { API_PORT } from '../api-endpoint/endpoint.js';
export const virtualIP = z.strictObject({
  address: hostAddress.describe("A free IPv4 address in the masters' subnet."),
  interface: z
    .string()
    .regex(/^[A-Za-z0-9][-A-Za-z0-9_.]{0,14}$/, 'must be the name of a network interface, such as eth0')
    .optional()
    .describe("The default is each master's interface in that subnet."),
  routerId: z.int().min(1).max(255).optional().describe("The VRRP ID. The default is the address's last number."),
});

export type VirtualIp = z.output<typeof virtualIP>;

/** A unit of our own, so that a keepalived that the host already has keeps its settings. */
export const KEEPALIVED_UNIT = 'metalflow-keepalived';
const UNIT_FILE = `${UNITS}/${KEEPALIVED_UNIT}.service`;
export const KEEPALIVED_FILES = [PATHS.keepalived, PATHS.apiCheck, UNIT_FILE];

/** All masters are equal and none takes the address back, so it moves only when its holder's API server fails. */
export function keepalivedFiles(virtualIP: VirtualIp, device: string): Record<string, string> {
  const { address = '', routerId = Math.max(1, Number(address.split('.')[3])) } = virtualIP;
  return {
    [PATHS.keepalived]: `global_defs {
  vrrp_version 3
  script_user root
  enable_script_security
}

vrrp_script api {
  script "/bin/sh ${PATHS.apiCheck}"
  interval 2
  timeout 6
  rise 1
  fall 3
  init_fail
}

vrrp_instance kubernetes {
  state BACKUP
  nopreempt
  interface ${device}
  virtual_router_id ${routerId}
  priority 100
  advert_int 1
  virtual_ipaddress {
    ${address}/32
  }
  track_script {
    api
  }
}
`,
    [PATHS.apiCheck]: `# 401 is a live server that lets nobody in unnamed.
code=$(curl --silent --insecure --noproxy '*' --max-time 5 --output /dev/null --write-out '%{http_code}' https://127.0.0.1:${API_PORT}/livez)
[ "$code" = 200 ] || [ "$code" = 401 ]
`,
    [UNIT_FILE]: `[Unit]
Description=The virtual IP of the Kubernetes API
Wants=network-online.target
After=network-online.target

[Service]
RuntimeDirectory=${KEEPALIVED_UNIT}
ExecStart=/usr/sbin/keepalived --dont-fork --vrrp --use-file ${PATHS.keepalived} --pid /run/${KEEPALIVED_UNIT}/main.pid --vrrp_pid /run/${KEEPALIVED_UNIT}/vrrp.pid
KillMode=mixed
Restart=always
RestartSec=2

[Install]
WantedBy=multi-user.target
`,
  };
}

export function virtualDevice(addresses: HostAddress[], virtualIP: VirtualIp): string | undefined {
  const fits = ({ device, address, prefix }: HostAddress): boolean =>
    virtualIP.interface ? device === virtualIP.interface : contains(`${address}/${prefix}`, virtualIP.address);
  return addresses.find(fits)?.device;
}
