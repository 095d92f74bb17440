import { isGated } from '../../provisioning/fleet-schema.js';
import type { Cluster } from '../../provisioning/cluster.js';
import type { ProvisioningSpec, ProvisioningStatus } from '../../provisioning/schema.js';
import { DNS_SUBDOMAIN } from '../../resource/names.js';
import type { Obstacle } from '../../resource/problem.js';
import type { FieldIssue } from '../../resource/validation.js';
import { lastMasterRefusal, refuseNewFixedSettings, refuseNewPlace, refuseVersion } from './refused-edits.js';
import { checkConfig } from '../check-config.js';
import { checkProductionFields } from '../check-production.js';
import { cronFault } from '../backup/cron.js';
import { fixedSettingsOf, lacksEndpoint, parseEndpoint, settingsOf, type Settings } from '../settings.js';
import { contains, isIPv4, overlap, prefixOf } from '../../network/subnets.js';
import { atLeast } from '../../node/version.js';

const at = (message: string, ...path: string[]): FieldIssue => ({ path: ['spec', 'kubeadm', ...path], message });

/** The rules that span several fields. */
export function checkKubeadmSpec(spec: ProvisioningSpec, masterCount: number): FieldIssue[] {
  if (!spec.kubeadm) return [];
  const settings = settingsOf(spec.kubeadm, spec.PodSubnet);
  const { packageRepository, backup } = settings;
  const issues = [...checkEndpoint(settings, masterCount), ...checkSubnets(settings, spec), ...checkNodeNames(spec)];
  if (packageRepository?.useHostSources && (packageRepository.url ?? packageRepository.keyUrl)) {
    issues.push(at('takes either useHostSources or a url and keyUrl, not both', 'packageRepository'));
  }
  const fault = backup && cronFault(backup.schedule);
  if (fault) issues.push(at(fault, 'backup', 'schedule'));
  for (const { path, message } of checkProductionFields(settings)) issues.push(at(message, ...path.map(String)));
  return [...issues, ...checkConfig(settings).map(({ path, message }) => at(message, 'config', ...path.map(String)))];
}

function* checkEndpoint(settings: Settings, masterCount: number): Generator<FieldIssue> {
  const { controlPlaneEndpoint, virtualIP, podSubnet, serviceSubnet } = settings;
  if (controlPlaneEndpoint !== undefined && !parseEndpoint(controlPlaneEndpoint)) {
    yield at(
      'must be a DNS name or an IPv4 address with an optional port, such as api.example.com:6443',
      'controlPlaneEndpoint',
    );
  }
  if (controlPlaneEndpoint !== undefined && virtualIP)
    yield at('takes either controlPlaneEndpoint or virtualIP, not both');
  if (masterCount > 1 && controlPlaneEndpoint === undefined && !virtualIP) {
    yield at('more than one master needs a virtualIP, or the controlPlaneEndpoint of your own load balancer');
  }
  if (masterCount > 1 && lacksEndpoint(settings))
    yield at('this cluster was built with no controlPlaneEndpoint, so it cannot gain masters: keep to its one master');
  if (settings.adopt && controlPlaneEndpoint === undefined)
    yield at('is required with adopt: keep the one that `metalflow adopt` has printed', 'controlPlaneEndpoint');
  if (!virtualIP) return;
  if (!isIPv4(virtualIP.address)) yield at('must be an IPv4 address', 'virtualIP', 'address');
  const inside = [podSubnet, serviceSubnet].find((subnet) => contains(subnet, virtualIP.address));
  if (inside) yield at(`must be in the masters' subnet, not in the cluster's own ${inside}`, 'virtualIP', 'address');
}

function* checkSubnets(settings: Settings, { masters, workers }: ProvisioningSpec): Generator<FieldIssue> {
  const { podSubnet, serviceSubnet, config, network } = settings;
  // Another network may hand out addresses in its own way.
  const ranges = network === 'none' ? 1 : new Set([...masters, ...workers].flatMap(Object.keys)).size;
  const longest = 24 - Math.ceil(Math.log2(ranges || 1));
  const pods = ['spec', 'PodSubnet'];
  const onlyIPv4 = 'must be an IPv4 subnet: the kubeadm installer does not build IPv6 clusters';
  if (!isIPv4(podSubnet)) yield { path: pods, message: onlyIPv4 };
  else if (prefixOf(podSubnet) > longest && !JSON.stringify(config).includes('node-cidr-mask-size')) {
    yield { path: pods, message: `must be a /${longest} or larger, since each node takes a /24` };
  }
  if (!isIPv4(serviceSubnet)) yield at(onlyIPv4, 'serviceSubnet');
  else if (prefixOf(serviceSubnet) < 12 || prefixOf(serviceSubnet) > 28) {
    yield at('must be from a /12 to a /28', 'serviceSubnet');
  }
  if (overlap(podSubnet, serviceSubnet)) yield at(`overlaps the pod subnet ${podSubnet}`, 'serviceSubnet');
}

function checkNodeNames(spec: ProvisioningSpec): FieldIssue[] {
  const message = 'becomes the name of a Kubernetes Node, so it may hold only lower-case letters, digits, "-" and "."';
  return (['masters', 'workers'] as const).flatMap((list) =>
    spec[list].flatMap((entry, index) =>
      Object.keys(entry)
        .filter((name) => !DNS_SUBDOMAIN.test(name))
        .map((name) => ({ path: ['spec', list, index, name], message })),
    ),
  );
}

/** Refuses, from the status alone, an edit that cannot be made in place. The planner does the same from the hosts. */
export function refuseKubeadmChange(
  spec: ProvisioningSpec,
  cluster: Cluster,
  status: ProvisioningStatus,
): Obstacle | undefined {
  const { foundation, members = [] } = status.kubeadm ?? {};
  if (!spec.kubeadm || !foundation) return undefined;
  const byRecord = new Map(cluster.nodes.map((node) => [node.record, node]));
  const staying = members.flatMap((member) => {
    const node = byRecord.get(member.record);
    return node ? [{ member, name: node.name, controlPlane: node.roles.includes('master') }] : [];
  });
  // Masters that are lost may all be replaced, for a restore.
  const masters = members.filter(({ controlPlane, unreachable }) => controlPlane && !unreachable);
  const keepsAMaster = masters.length === 0 || staying.some(({ member }) => member.controlPlane);
  const versions = staying.map(({ member }) => member.version);
  return (
    refuseNewFixedSettings(foundation, fixedSettingsOf(settingsOf(spec.kubeadm, spec.PodSubnet))) ??
    refuseVersion(versions, isGated(spec) ? atLeast(spec.kubeadm.version, versions) : spec.kubeadm.version) ??
    staying.map((node) => refuseNewPlace(node.member, node)).find(Boolean) ??
    (keepsAMaster ? undefined : lastMasterRefusal(masters.map(({ name }) => name)))
  );
}
