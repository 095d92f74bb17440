import * as x509 from '@peculiar/x509';
import { createPrivateKey, KeyObject, randomBytes, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';

/** A certificate and its private key, both as PEM. */
export interface Identity {
  cert: string;
  key: string;
}

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const DAY_MS = 24 * 60 * 60 * 1000;
const LIFETIME_MS = 20 * 365 * DAY_MS;

async function certify(subject: string, extensions: x509.Extension[], issuer?: Identity): Promise<Identity> {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const issuerKey = issuer && createPrivateKey(issuer.key).export({ type: 'pkcs8', format: 'der' });
  const certificate = await x509.X509CertificateGenerator.create({
    serialNumber: `01${randomBytes(15).toString('hex')}`,
    subject,
    issuer: issuer ? new x509.X509Certificate(issuer.cert).subject : subject,
    notBefore: new Date(Date.now() - DAY_MS),
    notAfter: new Date(Date.now() + LIFETIME_MS),
    extensions,
    publicKey: keys.publicKey,
    signingAlgorithm: ALGORITHM,
    signingKey: issuerKey
      ? await webcrypto.subtle.importKey('pkcs8', issuerKey, ALGORITHM, false, ['sign'])
      : keys.privateKey,
  });
  const key = KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
  return { cert: `${certificate.toString('pem')}\n`, key };
}

export function createAuthority(name: string): Promise<Identity> {
  return certify(`CN=${name}`, [
    new x509.BasicConstraintsExtension(true, 0, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
  ]);
}

export function issueServerCertificate(authority: Identity, hosts: string[]): Promise<Identity> {
  const names = hosts.map((value) => ({ type: isIP(value) ? ('ip' as const) : ('dns' as const), value }));
  const usage = new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]);
  return certify('CN=server', [usage, new x509.SubjectAlternativeNameExtension(names)], authority);
}

/** `subject` is such as `CN=alice, O=operators`, which Kubernetes reads as a user and a group. */
export function issueClientCertificate(authority: Identity, subject: string): Promise<Identity> {
  return certify(subject, [new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.clientAuth])], authority);
}
