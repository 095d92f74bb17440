import { z } from '../resource/zod.js';

export interface Instance {
  instanceId: string;
  regionId: string;
  zoneId: string;
  instanceType: string;
  /** Pending, Starting, Running, Stopping or Stopped, as ECS wrote it. */
  state: string;
  createdAt: string;
  isProtected: boolean;
  tags: Record<string, string>;
  interfaces: { primary: boolean; ipv6: string[]; ipv4: string[] }[];
  vpcAddresses: string[];
  /** Static addresses, then the elastic one. */
  publicAddresses: string[];
}

const addressList = z.object({ IpAddress: z.array(z.string()).optional() }).optional();

const networkInterface = z
  .object({
    Type: z.string().optional(),
    PrimaryIpAddress: z.string().optional(),
    PrivateIpSets: z
      .object({ PrivateIpSet: z.array(z.object({ PrivateIpAddress: z.string() })).optional() })
      .optional(),
    Ipv6Sets: z.object({ Ipv6Set: z.array(z.object({ Ipv6Address: z.string() })).optional() }).optional(),
  })
  .transform((reply) => {
    const privateSet = (reply.PrivateIpSets?.PrivateIpSet ?? []).map((entry) => entry.PrivateIpAddress).filter(Boolean);
    return {
      primary: reply.Type === 'Primary',
      ipv6: (reply.Ipv6Sets?.Ipv6Set ?? []).map((entry) => entry.Ipv6Address),
      ipv4: privateSet.length === 0 && reply.PrimaryIpAddress ? [reply.PrimaryIpAddress] : privateSet,
    };
  });

/** One entry of a DescribeInstances reply. */
export const instanceSchema = z
  .object({
    InstanceId: z.string().min(1),
    RegionId: z.string(),
    ZoneId: z.string().default(''),
    InstanceType: z.string().default(''),
    Status: z.string().min(1),
    CreationTime: z.string().default(''),
    DeletionProtection: z.boolean().default(false),
    Tags: z
      .object({ Tag: z.array(z.object({ TagKey: z.string(), TagValue: z.string().default('') })).optional() })
      .optional(),
    NetworkInterfaces: z.object({ NetworkInterface: z.array(networkInterface).optional() }).optional(),
    VpcAttributes: z.object({ PrivateIpAddress: addressList }).optional(),
    PublicIpAddress: addressList,
    EipAddress: z.object({ IpAddress: z.string().optional() }).optional(),
  })
  .transform((reply): Instance => ({
    instanceId: reply.InstanceId,
    regionId: reply.RegionId,
    zoneId: reply.ZoneId,
    instanceType: reply.InstanceType,
    state: reply.Status,
    createdAt: reply.CreationTime,
    isProtected: reply.DeletionProtection,
    tags: Object.fromEntries((reply.Tags?.Tag ?? []).map((tag) => [tag.TagKey, tag.TagValue])),
    interfaces: reply.NetworkInterfaces?.NetworkInterface ?? [],
    vpcAddresses: reply.VpcAttributes?.PrivateIpAddress?.IpAddress ?? [],
    publicAddresses: [...(reply.PublicIpAddress?.IpAddress ?? []), reply.EipAddress?.IpAddress ?? ''].filter(Boolean),
  }));
