import type { IpPool } from '../ipam/pool.js';
import type { ConfigMap, DaemonSet, KubeNode, Pod, Secret } from '../resource/builtin.js';
import type { ControllerRevision } from './builders.js';
import type { VmHost } from './host-objects.js';
import type { VinoName } from './names.js';
import type { ValidVino } from './validation.js';

/** All that a plan is made from. */
export interface VinoFacts {
  name: VinoName;
  /** Nothing for a Vino that is being deleted, whose spec no longer counts. */
  vino?: ValidVino;
  runtimeNamespace: string;
  now: Date;
  daemonSetTemplate?: ConfigMap;
  /** The text of each network-data template, by `namespace/name` of its Secret. */
  templates: ReadonlyMap<string, string | undefined>;
  daemonSet?: DaemonSet;
  revisions: ControllerRevision[];
  /** This Vino's builder on each host. */
  pods: ReadonlyMap<string, Pod>;
  nodes: ReadonlyMap<string, KubeNode>;
  pools: IpPool[];
  /** These two hold all of the runtime namespace, by name, since those of ViNO have no labels. */
  bareMetalHosts: ReadonlyMap<string, VmHost>;
  secrets: ReadonlyMap<string, Secret>;
}
