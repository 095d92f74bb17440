import { once } from 'node:events';
import { request, type IncomingMessage } from 'node:http';
import { buffer } from 'node:stream/consumers';

/** A request to one of the lab's servers. A step makes dozens, and `fetch` would cost several times as much. */
export async function ask(url: string, payload?: Buffer | string): Promise<Buffer> {
  const [response] = (await once(request(url, { method: 'POST' }).end(payload), 'response')) as [IncomingMessage];
  const body = await buffer(response);
  if (response.statusCode !== 200) throw new Error(body.toString());
  return body;
}
