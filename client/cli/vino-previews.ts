import { keyOf } from '../../domain/resource/object.js';
import type { VinoName } from '../../domain/vino/names.js';
import type { HostPreview } from '../../domain/vino/preview.js';
import type { VinoPreview } from '../vino/preview-files.js';
import { indent, table } from './output.js';

export function describePreviews(vinos: VinoPreview[]): string {
  return vinos.flatMap((vino) => vino.hosts.map((host) => describeHost(vino, host))).join('\n\n');
}

function describeHost(vino: VinoName, { name, annotation, bridges, vms, awaitsBridge }: HostPreview): string {
  const rows = [
    ...bridges.map(({ network, ipAddress, macAddress, dhcpBlock }) => [
      '(bridge)',
      '',
      network,
      ipAddress,
      macAddress,
      dhcpBlock && `${dhcpBlock.start}-${dhcpBlock.stop}`,
    ]),
    ...vms.flatMap((vm) =>
      vm.interfaces.map((each) => [vm.name, each.name, each.network, each.ipAddress, each.macAddress, '']),
    ),
  ];
  const networkData = awaitsBridge
    ? [`Network data waits for the bridge's address. Give it as --host ${name}=ADDRESS.`]
    : vms.map((vm) => `Network data of ${vm.bmhName}:\n${indent(vm.networkData?.trimEnd() ?? '')}`);
  return [
    `Vino ${keyOf(vino)} on host ${name}`,
    table([['VM', 'INTERFACE', 'NETWORK', 'ADDRESS', 'MAC', 'DHCP BLOCK'], ...rows]),
    `Builder annotation:\n${indent(annotation.trimEnd())}`,
    ...networkData,
  ].join('\n\n');
}
