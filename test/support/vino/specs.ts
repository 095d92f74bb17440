import { checkVino } from '../../../domain/vino/validation.js';

export const PASSWORD = 'bmc-secret-7Qx';

export const NETWORK_TEMPLATE =
  '{{ range .Interfaces }}{{ .IPAddress }} {{ .MACAddress }}{{ end }} via {{ range .Networks }}{{ range .Routes }}{{ .Gateway }}{{ end }}{{ end }}';

export const DAEMON_SET_TEMPLATE = `
spec:
  updateStrategy: { rollingUpdate: { maxUnavailable: 100% } }
  template:
    spec:
      hostNetwork: false
      containers:
        - { name: libvirt, image: libvirt.invalid/stock, resources: { requests: { cpu: 0.5 } } }
        - { name: vino-builder, image: builder.invalid/stock }
      volumes:
        - { name: flavors, configMap: { name: flavors, defaultMode: 0555 } }
`;

const shared = (n) => ({
  name: 'lan',
  subnet: `10.${n}.0.0/16`,
  macPrefix: `02:00:${n.toString(16).padStart(2, '0')}:00:00:00`,
  routes: [{ network: '0.0.0.0', netmask: '0.0.0.0', gateway: '$vinobridge' }],
});

/** Network number `n` has 10.n.0.0/16 and MACs of its own. */
export const currentNetwork = (n = 1, changes = {}) => ({
  ...shared(n),
  staticAllocationStart: `10.${n}.0.10`,
  staticAllocationStop: `10.${n}.3.255`,
  dhcpAllocationStart: `10.${n}.8.0`,
  dhcpAllocationStop: `10.${n}.11.255`,
  ...changes,
});

export const legacyNetwork = (n = 1, changes = {}) => ({
  ...shared(n),
  allocationStart: `10.${n}.0.10`,
  allocationStop: `10.${n}.0.99`,
  ...changes,
});

export const nodeSet = (changes = {}) => ({
  name: 'worker',
  count: 1,
  networkDataTemplate: { name: 'network-data' },
  bootInterfaceName: 'eth0',
  networkInterfaces: [{ name: 'eth0', type: 'network', network: 'lan' }],
  ...changes,
});

export const vinoSpec = (changes = {}) => ({
  bmcCredentials: { username: 'admin', password: PASSWORD },
  nodeSelector: { matchLabels: {} },
  networks: [currentNetwork()],
  nodes: [nodeSet()],
  ...changes,
});

export function validVino(changes = {}, name = 'lab', namespace = 'default') {
  const checked = checkVino({ metadata: { namespace, name }, spec: vinoSpec(changes) });
  if (!checked.ok) throw new Error(JSON.stringify(checked.issues));
  return checked.value;
}
