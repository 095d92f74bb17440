import type { z } from 'zod';
import type { AccessKey } from '../../domain/machine/credentials.js';
import { flattenParameters, type Query } from '../../domain/machine/run-request.js';
import { EcsError, fromSdkError, unreadableReply } from './ecs-error.js';
import { defaultEndpoint, type Service } from './endpoints.js';

const VERSIONS: Record<Service, string> = { ecs: '2014-05-26', vpc: '2016-04-28', resourcemanager: '2020-03-31' };

export interface EcsOptions {
  /** One origin for all three services, in place of Alibaba Cloud's. */
  endpoint?: string;
  timeoutMs?: number;
}

export type Call = <T>(service: Service, action: string, parameters: Query, reply: z.ZodType<T>) => Promise<T>;

/** Signed calls with one access key in one region. Each is sent once: retrying is the workflow's job. */
export function signedCalls(key: AccessKey, regionId: string, { endpoint, timeoutMs = 30_000 }: EcsOptions): Call {
  return async (service, action, parameters, reply) => {
    if (!key.accessKeyId || !key.accessKeySecret)
      throw new EcsError('The access key is empty', 'InvalidCredentials', 'Access');
    // With a static key the SDK has no reason to ask the metadata service. This takes away the means as well.
    process.env.ALIBABA_CLOUD_ECS_METADATA_DISABLED = 'true';
    // Loading takes half a second and 25 MB, which workers without Machines are spared.
    const { default: sdk } = await import('@alicloud/openapi-core');
    const { Config, Params, OpenApiRequest } = sdk.$OpenApiUtil;
    const { host, protocol } = new URL(endpoint ?? defaultEndpoint(service, regionId));

    let response: { body?: unknown };
    try {
      const client = new sdk.default(
        new Config({
          ...key,
          endpoint: host,
          protocol: protocol.slice(0, -1),
          readTimeout: timeoutMs,
          connectTimeout: timeoutMs,
        }),
      );
      response = await client.callApi(
        new Params({
          action,
          version: VERSIONS[service],
          pathname: '/',
          method: 'POST',
          authType: 'AK',
          style: 'RPC',
          reqBodyType: 'formData',
          bodyType: 'json',
        }),
        new OpenApiRequest({ query: flattenParameters(parameters) }),
        // The SDK only reads optional fields from this, and its class belongs to another package.
        {} as Parameters<typeof client.callApi>[2],
      );
    } catch (error) {
      throw fromSdkError(action, error);
    }
    const parsed = reply.safeParse(response.body);
    if (!parsed.success) throw unreadableReply(action);
    return parsed.data;
  };
}
