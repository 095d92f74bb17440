const FACTORS: Record<string, number> = {
  '': 1,
  k: 1e3,
  M: 1e6,
  G: 1e9,
  T: 1e12,
  Ki: 2 ** 10,
  Mi: 2 ** 20,
  Gi: 2 ** 30,
  Ti: 2 ** 40,
};

/** The bytes in a Kubernetes quantity such as `64Gi`. */
export function parseBytes(quantity: string | number): number | undefined {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?)(k|[MGT]|[KMGT]i)?$/.exec(String(quantity)) ?? [];
  return amount === undefined ? undefined : Number(amount) * (FACTORS[unit] ?? 1);
}
