export type Service = 'ecs' | 'vpc' | 'resourcemanager';

export function defaultEndpoint(service: Service, regionId: string): string {
  if (service === 'resourcemanager') return 'https://resourcemanager.aliyuncs.com';
  if (service === 'ecs' && regionId === 'cn-hangzhou') return 'https://ecs-cn-hangzhou.aliyuncs.com';
  return `https://${service}.${regionId}.aliyuncs.com`;
}

/** Checks the value of `--ecs-endpoint`, and returns its origin. */
export function parseEndpoint(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && ['http:', 'https:'].includes(url.protocol) && url.href === `${url.origin}/`) return url.origin;
  throw new Error('--ecs-endpoint takes a scheme, a host and an optional port, such as https://ecs.example.com:8443.');
}
