import { execFile, type ExecFileException } from 'node:child_process';
import type { RequestOptions } from 'node:https';
import type { User } from '@kubernetes/client-node';
import { clip } from '../../domain/resource/text.js';
import { z } from '../../domain/resource/zod.js';

const PROVIDER = 'metalflow-exec';

/** A kubeconfig user's `exec`. */
interface Plugin {
  apiVersion?: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
}

const text = z.string().nullish();
const answer = z.object({
  status: z.object({ token: text, clientCertificateData: text, clientKeyData: text, expirationTimestamp: text }),
});
type Credential = z.infer<typeof answer>['status'];

/** Hides `exec` from the library, whose own runner comes first, leaves the plugin's input open and waits for ever. */
export function withOwnExec({ exec, ...user }: User): User {
  return exec ? { ...user, authProvider: { name: PROVIDER, config: { plugin: exec as Plugin } } } : user;
}

/** Gets the credential of one user of `withOwnExec`, with a time limit. */
export class ExecAuthenticator {
  private last: Credential | undefined;
  private running: Promise<Credential> | undefined;

  constructor(private readonly limitMs: number) {}

  isAuthProvider({ authProvider }: User): boolean {
    return (authProvider as { name?: string } | undefined)?.name === PROVIDER;
  }

  async applyAuthentication(
    { authProvider }: User,
    options: Pick<RequestOptions, 'cert' | 'key' | 'headers'>,
  ): Promise<void> {
    if (!this.last || !(Date.parse(this.last.expirationTimestamp ?? '') > Date.now())) {
      const { plugin } = (authProvider as { config: { plugin: Plugin } }).config;
      // Calls that are made side by side must not each start a login.
      this.running ??= run(plugin, this.limitMs).finally(() => (this.running = undefined));
      this.last = await this.running;
    }
    const { token, clientCertificateData, clientKeyData } = this.last;
    if (clientCertificateData) options.cert = clientCertificateData;
    if (clientKeyData) options.key = clientKeyData;
    if (token) options.headers = Object.assign(options.headers ?? {}, { Authorization: `Bearer ${token}` });
  }
}

function run({ apiVersion, command, args, env }: Plugin, limitMs: number): Promise<Credential> {
  const variables = {
    ...process.env,
    ...Object.fromEntries((env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: 'ExecCredential', spec: { interactive: false } }),
  };
  return new Promise((resolve, reject) => {
    const options = { env: variables, timeout: limitMs, killSignal: 'SIGKILL' } as const;
    const child = execFile(command, args ?? [], options, (error, stdout, stderr) => {
      const credential = error ? undefined : parseAnswer(stdout);
      if (credential) return resolve(credential);
      // Its arguments and its output may hold a secret, so the message has neither.
      const said = stderr.trim() && `: ${clip(stderr.trim(), 500)}`;
      const advice = 'It gets no terminal here. If it wants a login, run a kubectl command first.';
      reject(new Error(`the kubeconfig's exec plugin ${command} ${failureOf(error, limitMs)}${said}\n${advice}`));
    });
    child.stdin?.end();
  });
}

function parseAnswer(stdout: string): Credential | undefined {
  try {
    return answer.parse(JSON.parse(stdout)).status;
  } catch {
    return undefined;
  }
}

function failureOf(error: ExecFileException | null, limitMs: number): string {
  if (!error) return 'printed no ExecCredential';
  return error.killed ? `gave no answer in ${limitMs / 1000} s` : `failed (${error.code ?? error.signal})`;
}
