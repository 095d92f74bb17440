export interface ProxySettings {
  HTTP_PROXY?: string;
  HTTPS_PROXY?: string;
  NO_PROXY?: string;
}

/** Programs differ in which case they read. */
export function proxyEnvironment(proxy: ProxySettings = {}): Record<string, string> {
  const variables = (['HTTP_PROXY', 'HTTPS_PROXY', 'NO_PROXY'] as const).flatMap((name) => {
    const value = proxy[name]?.trim();
    return value ? [[name, value] as const, [name.toLowerCase(), value] as const] : [];
  });
  return Object.fromEntries(variables);
}
