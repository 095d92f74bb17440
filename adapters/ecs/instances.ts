import { instanceSchema, type Instance } from '../../domain/machine/instance.js';
import type { Tags } from '../../domain/machine/ownership.js';
import type { Query, RunRequest } from '../../domain/machine/run-request.js';
import { z } from '../../domain/resource/zod.js';
import { EcsError, unreadableReply } from './ecs-error.js';
import { allByToken } from './paging.js';
import type { Call } from './transport.js';

const IDS_PER_CALL = 100;

const acknowledged = z.object({ RequestId: z.string() });
const instancePage = z
  .object({ Instances: z.object({ Instance: z.array(instanceSchema) }), NextToken: z.string().optional() })
  .transform((reply) => ({ items: reply.Instances.Instance, next: reply.NextToken }));
const created = z.object({ InstanceIdSets: z.object({ InstanceIdSet: z.tuple([z.string().min(1)], z.string()) }) });

export const tagQuery = (tags: [string, string][]): Query[] => tags.map(([Key, Value]) => ({ Key, Value }));

/** The instances of one account in one region. Uses the plural actions, since OpenShift's RAM policy grants only those. */
export class Instances {
  constructor(
    private readonly call: Call,
    private readonly regionId: string,
  ) {}

  async byIds(instanceIds: string[]): Promise<Instance[]> {
    const found: Instance[] = [];
    for (let start = 0; start < instanceIds.length; start += IDS_PER_CALL) {
      found.push(
        ...(await this.describe({ InstanceIds: JSON.stringify(instanceIds.slice(start, start + IDS_PER_CALL)) })),
      );
    }
    return found;
  }

  byTags(tags: Tags): Promise<Instance[]> {
    return this.describe({ Tag: tagQuery(Object.entries(tags)) });
  }

  /** A caller who may not list instances gets an empty list and no error. Only a dry run tells the difference. */
  async assertListable(): Promise<void> {
    try {
      await this.ecs('DescribeInstances', { DryRun: true }, acknowledged);
    } catch (error) {
      if (error instanceof EcsError && error.code === 'DryRunOperation') return;
      throw error;
    }
    throw unreadableReply('a dry run of DescribeInstances');
  }

  /** `userData` is base64, as in a Secret's `data`. Returns the instance's ID. */
  async run(request: RunRequest, userData: string | undefined): Promise<string> {
    const reply = await this.ecs('RunInstances', { ...request, UserData: userData || undefined }, created);
    return reply.InstanceIdSets.InstanceIdSet[0];
  }

  async tag(instanceId: string, tags: Tags): Promise<void> {
    const query = { ResourceType: 'instance', ResourceId: [instanceId], Tag: tagQuery(Object.entries(tags)) };
    await this.ecs('TagResources', query, acknowledged);
  }

  async stop(instanceId: string): Promise<void> {
    await this.ecs('StopInstances', { InstanceId: [instanceId], ForceStop: false }, acknowledged);
  }

  async delete(instanceId: string, { force }: { force: boolean }): Promise<void> {
    await this.ecs('DeleteInstances', { InstanceId: [instanceId], Force: force }, acknowledged);
  }

  private describe(filter: Query): Promise<Instance[]> {
    const query = { ...filter, MaxResults: 100, AdditionalAttributes: ['NETWORK_PRIMARY_ENI_IP'] };
    return allByToken('DescribeInstances', (NextToken) =>
      this.ecs('DescribeInstances', { ...query, NextToken }, instancePage),
    );
  }

  private ecs<T>(action: string, query: Query, reply: z.ZodType<T>): Promise<T> {
    return this.call('ecs', action, { RegionId: this.regionId, ...query }, reply);
  }
}
