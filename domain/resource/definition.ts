import type { CustomResourceDefinition } from './builtin.js';
import type { KubeObject, ResourceType } from './object.js';
import type { FieldIssue } from './validation.js';

/** What the command line and the worker both need to know about a kind of resource. */
export interface KindDefinition {
  type: ResourceType;
  crd: () => CustomResourceDefinition;
  /** Set where another product may own the CRD: `metalflow crds` prints it only with this flag. */
  crdFlag?: 'machine' | 'metal3';
  /** Every fault of a manifest that shows without a cluster, with paths from the document's root. */
  check?: (manifest: KubeObject) => FieldIssue[];
  /** The workflow that converges resources of this kind. */
  workflowType?: string;
}
