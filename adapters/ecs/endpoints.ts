export type Service = 'ecs' | 'vpc' | 'resourcemanager';

export function defaultEndpoint(service: Service, regionId: string): string {
  if (service === 'resourcemanager') return 'https://resourcemanager.aliyuncs.com';
  if (service === 'ecs' && regionId === 'cn-hangzhou') return 'https://ecs-cn-hangzhou.aliyuncs.com';
  return `https://${service}.${regionId}.aliyuncs.com`;
}
