import { BPA_GROUP } from '../resource/api-group.js';
import type { KubeObject } from '../resource/object.js';

/** On a Provisioning or a BareMetalHost: the serial numbers of the disks that may be erased. */
export const ERASE_ANNOTATION = `${BPA_GROUP}/erase`;
/** On a Provisioning: the node that is to be installed afresh. */
export const REIMAGE_ANNOTATION = `${BPA_GROUP}/reimage`;
/** On a BareMetalHost: stands for the login that its BMC has refused. */
export const LOGIN_REFUSED_ANNOTATION = `${BPA_GROUP}/bmc-login-refused`;
/** On a BareMetalHost: when it was last power-cycled for not returning from a reboot. */
export const POWER_CYCLED_ANNOTATION = `${BPA_GROUP}/power-cycled`;
/** On a BareMetalHost: that cycle may have left it off. */
export const POWER_ON_DUE_ANNOTATION = `${BPA_GROUP}/power-on-due`;

/** A serial number as one word of the annotation. */
export function serialWord(serial: string): string {
  return serial.trim().replace(/[\s,]+/g, '_');
}

export function erasableSerials(...objects: (KubeObject | undefined)[]): string[] {
  return objects.flatMap((object) => object?.metadata.annotations?.[ERASE_ANNOTATION]?.match(/[^\s,]+/g) ?? []);
}
