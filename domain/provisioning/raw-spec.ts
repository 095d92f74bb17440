/** Single fields of a spec as they stand, for the decisions that a fault elsewhere in it must not block. */
export function rawSpecOf({ spec }: { spec?: unknown }): {
  kubeadm?: unknown;
  ssh?: unknown;
  suspend?: unknown;
  deletionPolicy?: unknown;
} {
  return spec ?? {};
}
