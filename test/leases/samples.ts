import { liveLeases, parseLeaseFile } from '../../domain/leases/parse.js';

/** Seconds since 1970, as the files have them. */
export const NOW = 1_700_000_000;
export const LATER = NOW + 3600;
export const macOf = (number) => `52:54:${number.toString(16).padStart(8, '0').match(/../g).join(':')}`;
export const [A, B, C] = [0xa, 0xb, 0xc].map(macOf);

export const KEA_HEADER =
  'address,hwaddr,client_id,valid_lifetime,expire,subnet_id,fqdn_fwd,fqdn_rev,hostname,state,user_context,pool_id\n';

function iscDate(seconds) {
  const date = new Date(seconds * 1000);
  return `${date.getUTCDay()} ${date.toISOString().slice(0, 19).replaceAll('-', '/').replace('T', ' ')}`;
}

export const isc = ({ address, mac, ends = LATER, state = 'active', extra = '' }) => `lease ${address} {
  starts ${iscDate(ends - 7200)};
  ends ${iscDate(ends)};
  binding state ${state};
  next binding state ${state === 'active' ? 'free' : 'active'};
${mac ? `  hardware ethernet ${mac};\n` : ''}${extra}}
`;
export const dnsmasq = ({ address, mac, ends = LATER }) => `${ends} ${mac} ${address} host 01:${mac}\n`;
export const kea = ({ address, mac, ends = LATER, lifetime = 7200, state = 0 }) =>
  `${address},${mac},,${lifetime},${ends},1,0,0,host,${state},{ "a": 1&#x2c "b": 2 },0\n`;

export const parse = (content) => parseLeaseFile(Buffer.from(content));
export const pairs = (leases) => leases.map(({ mac, address }) => [mac, address]);
export const live = (content, now = NOW) => pairs(liveLeases(parse(content), now * 1000));
