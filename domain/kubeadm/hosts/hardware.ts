import { PATHS } from '../../node/paths.js';
import type { ClusterNode } from '../../provisioning/cluster.js';
import { digestOf } from '../../resource/names.js';
import { stalled } from '../../resource/problem.js';
import type { Hardware, HardwareNote } from '../state/move-records.js';
import { presentAddressOf } from './move.js';
import type { NodeReport } from './node-report.js';

// Firmware that was never given a UUID reports one of these on every board.
const PLACEHOLDER_UUID = /^([0-]+|[f-]+|03000200-0400-0500-0006-000700080009)$/;

/** The part of a report that tells a node from a copy of its disk. */
export interface Identification extends Pick<NodeReport, 'member' | 'hardwareNote'> {
  system: { hardware?: Hardware };
}

export function parseHardware(uuid: string, macs: string[]): Hardware {
  const own = uuid.toLowerCase();
  return { uuid: own && !PLACEHOLDER_UUID.test(own) ? own : undefined, macs: [...new Set(macs)].sort() };
}

/** The disk was noted on other hardware: it shares neither the UUID nor a MAC with that. */
function isClone({ hardwareNote: noted, system: { hardware } }: Identification): boolean {
  if (!noted || !hardware) return false;
  if (noted.uuid && noted.uuid === hardware.uuid) return false;
  if (noted.macs.some((mac) => hardware.macs.includes(mac))) return false;
  return !!(noted.uuid && hardware.uuid) || (noted.macs.length > 0 && hardware.macs.length > 0);
}

/** A copy of a node's disk has its host key and the cluster's marks, and would pass for the node. */
export function whyCloned(
  report: Identification,
  { name, address }: Pick<ClusterNode, 'name' | 'address'>,
): string | undefined {
  if (!report.member || !isClone(report)) return undefined;
  return (
    `${address} has a copy of the disk of ${name}, but neither its DMI UUID nor any of its MACs, so nothing is written ` +
    `there. Give ${name} the address of its own host. If that host is gone for good and this one takes its place, ` +
    `remove ${PATHS.hardware} from it and run \`metalflow retry\`.`
  );
}

export function refuseClone(report: Identification, node: ClusterNode): void {
  const why = whyCloned(report, node);
  if (why) throw stalled('HostCloned', why);
}

/** Also after a NIC has been replaced, so that the rest of the hardware may be replaced later. */
export function lacksHardwareNote({ hardwareNote: noted, system: { hardware } }: NodeReport): boolean {
  return !!hardware && digestOf([noted?.uuid, noted?.macs]) !== digestOf([hardware.uuid, hardware.macs]);
}

export function hardwareNoteOf(report: NodeReport): HardwareNote {
  const { hardware = { macs: [] }, addresses } = report.system;
  const ip = presentAddressOf(report);
  const device = addresses.find(({ address }) => address === ip)?.device;
  const otherDevices = [...new Set(addresses.map((each) => each.device))].filter((each) => each !== device);
  return { ...hardware, device, otherDevices };
}
