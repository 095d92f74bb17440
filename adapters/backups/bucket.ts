import { Agent } from 'node:https';
import type { Readable } from 'node:stream';
import { rootCertificates } from 'node:tls';
import * as s3 from '@aws-sdk/client-s3';
import { bucketAddressOf, type BucketAddress } from '../../domain/backups/copies.js';
import type { BucketSpec } from '../../domain/backups/schema.js';
import type { Secret } from '../../domain/resource/builtin.js';
import { invalidSecret, secretValue, tlsOf } from '../../domain/resource/login-secret.js';
import { messageOf, retryable, type Problem } from '../../domain/resource/problem.js';
import { clip, printable } from '../../domain/resource/text.js';
import { redact } from '../../domain/ssh/redact.js';
import { proxyRoute } from '../proxy.js';

/** All that an upload holds in memory. S3's 10,000 parts make it enough for 78 GiB. */
const PART_BYTES = 8 * 2 ** 20;

/** The objects below a prefix of an S3 bucket. A failure is a `Problem` that says what to correct. */
export class Bucket {
  private readonly client: s3.S3Client;
  private readonly address: BucketAddress;
  private readonly secrets: string[];

  constructor(
    private readonly spec: BucketSpec,
    secret: Secret,
  ) {
    this.address = bucketAddressOf(spec);
    const [accessKeyId, secretAccessKey] = ['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY'].map((key) =>
      secretValue(secret, key),
    );
    if (!accessKeyId || !secretAccessKey)
      throw invalidSecret(secret, 'needs the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.');
    this.secrets = [accessKeyId, secretAccessKey];
    const { ca, cert, key } = tlsOf(secret);
    const tls = { ca: ca ? [...rootCertificates, ca] : undefined, cert, key, keepAlive: true };
    const { endpoint } = this.address;
    const httpsAgent = proxyRoute(new URL(endpoint), tls)?.agent ?? new Agent(tls);
    this.client = new s3.S3Client({
      endpoint,
      region: spec.region ?? 'us-east-1',
      credentials: { accessKeyId, secretAccessKey },
      forcePathStyle: true,
      // With `auto`, which the worker's own settings might ask for, the library would dial the metadata service.
      defaultsMode: 'standard',
      // Many other services refuse the checksums that Amazon's has.
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
      requestHandler: { httpsAgent, connectionTimeout: 10_000, socketTimeout: 120_000 },
    });
  }

  async list(folder: string): Promise<{ key: string; size: number }[]> {
    const { bucket, prefix } = this.address;
    const objects: { key: string; size: number }[] = [];
    let token: string | undefined;
    do {
      const page = await this.ask(
        this.client.send(
          new s3.ListObjectsV2Command({ Bucket: bucket, Prefix: prefix + folder, ContinuationToken: token }),
        ),
      );
      for (const { Key = '', Size = 0 } of page.Contents ?? [])
        objects.push({ key: Key.slice(prefix.length), size: Size });
      token = page.NextContinuationToken;
    } while (token);
    return objects;
  }

  /** The object appears only once `source` has ended well. */
  async upload(key: string, source: AsyncIterable<Uint8Array>): Promise<void> {
    const { UploadId } = await this.ask(this.client.send(new s3.CreateMultipartUploadCommand(this.objectAt(key))));
    const upload = { ...this.objectAt(key), UploadId };
    try {
      const Parts: s3.CompletedPart[] = [];
      for await (const Body of inParts(source)) {
        const PartNumber = Parts.length + 1;
        const { ETag } = await this.ask(this.client.send(new s3.UploadPartCommand({ ...upload, PartNumber, Body })));
        Parts.push({ PartNumber, ETag });
      }
      await this.ask(
        this.client.send(new s3.CompleteMultipartUploadCommand({ ...upload, MultipartUpload: { Parts } })),
      );
    } catch (error) {
      await this.client.send(new s3.AbortMultipartUploadCommand(upload)).catch(() => undefined);
      throw error;
    }
  }

  async download(key: string): Promise<Readable> {
    return (await this.ask(this.client.send(new s3.GetObjectCommand(this.objectAt(key))))).Body as Readable;
  }

  async delete(key: string): Promise<void> {
    await this.ask(this.client.send(new s3.DeleteObjectCommand(this.objectAt(key))));
  }

  close(): void {
    this.client.destroy();
  }

  private objectAt(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.address.bucket, Key: this.address.prefix + key };
  }

  private ask<T>(request: Promise<T>): Promise<T> {
    return request.catch((error: Error) => Promise.reject(this.problemOf(error)));
  }

  private problemOf(error: Error & Partial<s3.S3ServiceException>): Problem {
    const { url, secretName } = this.spec;
    const status = error.$metadata?.httpStatusCode;
    const cause = clip(printable(redact(`${error.name}: ${messageOf(error)}`, this.secrets)), 300);
    if (error.name === 'NoSuchBucket')
      return retryable(
        'BucketNotFound',
        `${this.address.endpoint} has no bucket ${this.address.bucket}. Create it, or correct spec.kubeadm.backup.s3.url.`,
      );
    if (status === 401 || status === 403 || /AccessKey|Signature/.test(error.name))
      return retryable(
        'BucketLoginRefused',
        `${url} refuses the login (${cause}). Correct the Secret ${secretName}, and let its key list, read, write and delete there.`,
      );
    const remedy = /certificate/i.test(cause)
      ? `Put its CA under ca.crt in the Secret ${secretName}.`
      : 'Check the url and the region in spec.kubeadm.backup.s3, and the way there.';
    return retryable('BucketUnavailable', `${url} cannot be used (${cause}). ${remedy}`);
  }
}

/** Every part is the same buffer, so each must be sent before the next is asked for. */
async function* inParts(source: AsyncIterable<Uint8Array>): AsyncGenerator<Buffer> {
  const part = Buffer.allocUnsafe(PART_BYTES);
  let filled = 0;
  for await (const chunk of source) {
    for (let taken = 0; taken < chunk.length;) {
      if (filled === PART_BYTES) {
        yield part;
        filled = 0;
      }
      const piece = chunk.subarray(taken, taken + PART_BYTES - filled);
      part.set(piece, filled);
      filled += piece.length;
      taken += piece.length;
    }
  }
  yield part.subarray(0, filled);
}
