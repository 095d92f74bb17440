import { stringify } from 'node:querystring';
import type { AccessKey } from '../../domain/machine/credentials.js';
import { flattenParameters, type Query } from '../../domain/machine/run-request.js';
import type { z } from '../../domain/resource/zod.js';
import { proxyRoute } from '../proxy.js';
import { EcsError, noAnswer, refusal, unreadableReply } from './ecs-error.js';
import { defaultEndpoint, type Service } from './endpoints.js';
import { post } from './post.js';
import { signedHeaders } from './sign.js';

const VERSIONS: Record<Service, string> = { ecs: '2014-05-26', vpc: '2016-04-28', resourcemanager: '2020-03-31' };

export interface EcsOptions {
  /** One origin for all three services, in place of Alibaba Cloud's. */
  endpoint?: string;
  /** Origins for single services, which outrank `endpoint`. */
  endpoints?: Partial<Record<Service, string>>;
  timeoutMs?: number;
}

export type Call = <T>(service: Service, action: string, parameters: Query, reply: z.ZodType<T>) => Promise<T>;

/** Signed calls with one access key in one region. Each is sent once: retrying is the workflow's job. */
export function signedCalls(
  key: AccessKey,
  regionId: string,
  { endpoint, endpoints, timeoutMs = 30_000 }: EcsOptions,
): Call {
  return async (service, action, parameters, reply) => {
    if (!key.accessKeyId || !key.accessKeySecret)
      throw new EcsError('The access key is empty', 'InvalidCredentials', 'Access');
    const url = new URL(endpoints?.[service] ?? endpoint ?? defaultEndpoint(service, regionId));
    const query = flattenParameters(parameters);
    url.search = stringify(query);
    const headers = await signedHeaders(key, { host: url.host, action, version: VERSIONS[service], query });

    const proxy = proxyRoute(url, { timeout: timeoutMs });
    const signal = AbortSignal.timeout(timeoutMs);
    const answer = await post(url, { headers, signal, agent: proxy?.agent }).catch((error: unknown) => {
      throw noAnswer(action, signal.aborted ? { code: 'Timeout' } : error, proxy?.via);
    });
    if (answer.status >= 400) throw refusal(action, answer);
    const parsed = reply.safeParse(answer.body);
    if (!parsed.success) throw unreadableReply(action);
    return parsed.data;
  };
}
