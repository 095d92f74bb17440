import { firstOfEachKey } from '../../domain/machine/ownership.js';
import type { ProviderSpec, Reference } from '../../domain/machine/provider-spec.js';
import type { Placement, Query } from '../../domain/machine/run-request.js';
import { z } from '../../domain/resource/zod.js';
import { EcsError } from './ecs-error.js';
import { tagQuery } from './instances.js';
import { allByNumber, allByToken } from './paging.js';
import type { Call } from './transport.js';

const images = z.object({
  Images: z.object({ Image: z.array(z.object({ ImageId: z.string(), Status: z.string() })) }),
});
const resourceGroupPage = z
  .object({
    ResourceGroups: z.object({
      ResourceGroup: z.array(z.object({ Id: z.string(), Name: z.string(), Status: z.string() })),
    }),
    TotalCount: z.number(),
  })
  .transform((reply) => ({ items: reply.ResourceGroups.ResourceGroup, total: reply.TotalCount }));
const securityGroupPage = z
  .object({
    SecurityGroups: z.object({
      SecurityGroup: z.array(z.object({ SecurityGroupId: z.string(), SecurityGroupName: z.string().optional() })),
    }),
    NextToken: z.string().optional(),
  })
  .transform((reply) => ({ items: reply.SecurityGroups.SecurityGroup, next: reply.NextToken }));
const vSwitchPage = z
  .object({
    VSwitches: z.object({ VSwitch: z.array(z.object({ VSwitchId: z.string(), VSwitchName: z.string().optional() })) }),
    TotalCount: z.number(),
  })
  .transform((reply) => ({ items: reply.VSwitches.VSwitch, total: reply.TotalCount }));

/** Checks the image, and turns the spec's references into IDs. */
export async function resolvePlacement(call: Call, spec: ProviderSpec): Promise<Placement> {
  await checkImage(call, spec);
  const resourceGroupId = idOf(spec.resourceGroup) ?? (await findResourceGroup(call, spec.resourceGroup));
  const securityGroupIds: string[] = [];
  for (const [index, group] of spec.securityGroups.entries()) {
    const id = idOf(group);
    const ids = id ? [id] : await findSecurityGroups(call, spec, group, resourceGroupId);
    if (ids.length === 0)
      throw badSpec(`securityGroups[${index}]: nothing in resource group ${resourceGroupId} has ${wanted(group)}`);
    securityGroupIds.push(...ids);
  }
  return { resourceGroupId, securityGroupIds, vSwitchId: idOf(spec.vSwitch) ?? (await findVSwitch(call, spec)) };
}

async function checkImage(call: Call, { regionId, imageId }: ProviderSpec): Promise<void> {
  const query = { RegionId: regionId, ImageId: imageId, ShowExpired: true, Status: 'Creating,Waiting,Available' };
  const image = (await call('ecs', 'DescribeImages', query, images)).Images.Image.find(
    ({ ImageId }) => ImageId === imageId,
  );
  if (!image) throw badSpec(`imageId: ${regionId} has no available image ${imageId}`);
  if (image.Status !== 'Available')
    throw new EcsError(`The image ${imageId} is still being made`, 'ImageNotReady', 'Busy');
}

async function findResourceGroup(call: Call, group: Reference): Promise<string> {
  const similar = await allByNumber('ListResourceGroups', (PageNumber) =>
    call('resourcemanager', 'ListResourceGroups', { Name: group.name, PageNumber, PageSize: 100 }, resourceGroupPage),
  );
  const exact = similar.filter(({ Name, Status }) => Name === group.name && Status !== 'PendingDelete');
  if (exact.length === 1 && exact[0]) return exact[0].Id;
  throw badSpec(`resourceGroup: ${exact.length} resource groups have ${wanted(group)}, and exactly one must`);
}

async function findSecurityGroups(
  call: Call,
  spec: ProviderSpec,
  group: Reference,
  resourceGroupId: string,
): Promise<string[]> {
  const query = {
    RegionId: spec.regionId,
    VpcId: spec.vpcId,
    ResourceGroupId: resourceGroupId,
    ...filter(group, 'SecurityGroupName'),
  };
  const found = await allByToken('DescribeSecurityGroups', (NextToken) =>
    call('ecs', 'DescribeSecurityGroups', { ...query, MaxResults: 100, NextToken }, securityGroupPage),
  );
  return found.filter((entry) => isNamed(group, entry.SecurityGroupName)).map((entry) => entry.SecurityGroupId);
}

async function findVSwitch(call: Call, { regionId, vpcId, zoneId, vSwitch }: ProviderSpec): Promise<string> {
  const query = { RegionId: regionId, VpcId: vpcId, ZoneId: zoneId, ...filter(vSwitch, 'VSwitchName') };
  const found = await allByNumber('DescribeVSwitches', (PageNumber) =>
    call('vpc', 'DescribeVSwitches', { ...query, PageNumber, PageSize: 50 }, vSwitchPage),
  );
  const first = found.find((entry) => isNamed(vSwitch, entry.VSwitchName));
  if (!first) throw badSpec(`vSwitch: nothing in ${zoneId ?? regionId} has ${wanted(vSwitch)}`);
  return first.VSwitchId;
}

const idOf = (reference: Reference): string | undefined => (reference.type === 'ID' ? reference.id : undefined);
const isNamed = (reference: Reference, name?: string): boolean => reference.type !== 'Name' || reference.name === name;
const badSpec = (message: string): EcsError => new EcsError(message, 'NoMatch', 'BadSpec');

function filter({ type, name, tags = [] }: Reference, nameParameter: string): Query {
  return type === 'Name' ? { [nameParameter]: name } : { Tag: tagQuery(firstOfEachKey(tags)) };
}

function wanted({ type, name, tags = [] }: Reference): string {
  return type === 'Name'
    ? `the name ${name}`
    : `the tags ${tags.map(({ key, value }) => `${key}=${value}`).join(', ')}`;
}
