import fc from 'fast-check';
import { MAX_LEASE_FILE_BYTES, parseLeaseFile } from '../../domain/leases/parse.js';
import { leasesIn, MAX_LIVE_LEASES, shardsOf } from '../../domain/leases/published.js';
import { describeWithSharedData, listShared, readShared } from '../support/shared-data.js';
import { A, B, C, dnsmasq, isc, kea, KEA_HEADER, LATER, live, macOf, NOW, parse } from './samples.js';

const a = { mac: A, address: '192.0.2.1' };
const b = { mac: B, address: '192.0.2.2' };
const ONLY_A = [[A, a.address]];
const ONLY_B = [[B, b.address]];
const KEA6_HEADER = 'address,duid,valid_lifetime,expire,lease_type,hwaddr,state,hwtype\n';

test.each([
  ['ISC: a freed and an active lease of one MAC', isc(a) + isc({ ...a, address: b.address, state: 'free' }), ONLY_A],
  ['ISC: a lease that is then abandoned', isc(a) + isc({ address: a.address, state: 'abandoned' }), []],
  ['ISC: an address that went to another host', isc({ ...a, mac: B }) + isc(a), ONLY_A],
  ['ISC: a failover backup', isc({ ...a, state: 'backup' }), []],
  ['ISC: no MAC', isc({ address: a.address }), []],
  ['ISC: the zero MAC', isc({ ...a, mac: '00:00:00:00:00:00' }), []],
  ['ISC: no end', isc(a).replace(/ends.*/, ''), []],
  ['ISC: no end ever', isc({ ...a, ends: 9999 }).replace(/ends.*/, 'ends never;'), ONLY_A],
  ['ISC: seconds since 1970', isc(a).replace(/ends.*/, `ends epoch ${NOW + 1}; # a } comment`), ONLY_A],
  ['ISC: the moment of the end', isc({ ...a, ends: NOW }), []],
  ['ISC: InfiniBand', isc(a).replace('ethernet', 'infiniband'), []],
  ['ISC: syntax in a host name', isc({ ...a, extra: `client-hostname "\\"; } # lease ${b.address} {";\n` }), ONLY_A],
  ['ISC: a nested block', isc({ ...a, extra: 'on expiry { binding state free; if x { log ("}"); } }\n' }), ONLY_A],
  ['ISC: other blocks', `host h { hardware ethernet ${B}; }\nfailover peer "p" state { x; }\n${isc(a)}`, ONLY_A],
  [
    'dnsmasq: DHCPv6 rows',
    `${dnsmasq(a)}duid 00:01:00:01\n${LATER} 62140057 fd00::5 h 00:04\n0 T7 fd00::6 * *\n`,
    ONLY_A,
  ],
  ['dnsmasq: an IAID of twelve digits', `${dnsmasq(a)}0 525400000001 fd00::5 h *\n`, ONLY_A],
  ['dnsmasq: no end ever', dnsmasq({ ...a, ends: 0 }), ONLY_A],
  ['dnsmasq: an ended lease', dnsmasq({ ...a, ends: NOW - 1 }), []],
  ['dnsmasq: other hardware', `${dnsmasq(a)}0 06-aa:bb:cc:dd:ee 192.0.2.7 * *\n0 20- 192.0.2.8 * ff:00\n`, ONLY_A],
  ['dnsmasq: relay details', `${dnsmasq(a)}agent-info ${a.address} 01:02\nvendorclass ${a.address} 50:58\n`, ONLY_A],
  ['dnsmasq: upper case', dnsmasq({ ...a, mac: A.toUpperCase() }), ONLY_A],
  ['Kea: only a header', KEA_HEADER, []],
  ['Kea: a deleted lease', KEA_HEADER + kea(a) + kea(b) + kea({ ...b, lifetime: 0 }), ONLY_A],
  ...[1, 2, 3].map((state) => [`Kea: state ${state}`, KEA_HEADER + kea(a) + kea({ ...a, state }), []]),
  ['Kea: no end ever', KEA_HEADER + kea({ ...a, lifetime: 2 ** 32 - 1, ends: NOW - 9 }), ONLY_A],
  ['Kea: other columns', `state,expire,hwaddr,new,valid_lifetime,address\n0,${LATER},${A},,9,${a.address}\n`, ONLY_A],
  ['Kea: quoted', (KEA_HEADER + kea(a)).replaceAll('"', '""').replace(/[^,\n]+/g, '"$&"'), ONLY_A],
  ['Kea: semicolons', (KEA_HEADER + kea(a)).replaceAll(',', ';'), ONLY_A],
  ['Kea: a quote that a client left open', KEA_HEADER + kea({ ...b, state: 1 }).replace('host', '"') + kea(a), ONLY_A],
  [
    'Kea: a DHCPv6 address and a prefix',
    `${KEA6_HEADER}FD00:0::5,00:01,9,${LATER},0,${A},0,1\nfd00:1::,00:01,9,${LATER},2,${A},0,1\n`,
    [[A, 'fd00::5']],
  ],
  ['an empty file', '', []],
  ['only comments', '# nothing yet\n\n', []],
])('%s', (_name, text, expected) => {
  expect(live(text)).toEqual(expected);
  expect(parse(text)).toMatchObject({ unreadable: [], isUnfinished: false });
});

test('the lease that was renewed last comes first, though another lasts longer', () => {
  const long = { mac: A, address: '192.0.2.99', ends: LATER + 50_000 };
  const expected = [...ONLY_A, [A, long.address]];
  expect(live(KEA_HEADER + kea({ ...long, lifetime: 86_400 }) + kea(a))).toEqual(expected);
  expect(live(isc({ ...long, extra: 'cltt epoch 5;' }) + isc(a))).toEqual(expected);
});

test.each([
  ['ISC, cut by a crash', isc(a) + isc(a).slice(0, 60) + '\n' + isc(b), 8],
  ['ISC, with a day that does not exist', isc(a) + isc(a).replace(/ends.*/, 'ends 1 2099/02/31 00:00:00;') + isc(b), 8],
  ['ISC, with no state', isc(a) + isc(a).replace('binding state active;', '') + isc(b), 8],
  ['ISC, with a short MAC', isc(a) + isc({ ...a, mac: '52:54:00' }) + isc(b), 8],
  ['ISC, with two blocks run together', isc(a) + isc({ ...a, extra: `hardware ethernet ${C};` }) + isc(b), 8],
  ['dnsmasq, with two rows run together', dnsmasq(a) + dnsmasq(a).slice(0, -5) + dnsmasq(b) + dnsmasq(b), 2],
  ['Kea, with two rows run together', KEA_HEADER + kea(a) + kea(a).slice(0, 33) + kea(b) + kea(b), 3],
  ['Kea, with a rounded time', KEA_HEADER + kea(a) + kea({ ...a, ends: '1.7E+09' }) + kea(b), 3],
])('a damaged record is reported, voids its address and spares the rest: %s', (_name, text, line) => {
  expect(live(text)).toEqual(ONLY_B);
  expect(parse(text).unreadable).toEqual([{ line, cause: expect.any(String) }]);
});

test.each([
  [
    "dhcpd's settings",
    `subnet 192.0.2.0 netmask 255.255.255.0 {\n}\nhost a {\n hardware ethernet ${A};\n}\n`,
    /not a lease/,
  ],
  ["a client's leases", 'lease {\n  fixed-address 192.0.2.1;\n}\n', /not a lease file/],
  ['times that a spreadsheet rounded', KEA_HEADER + kea({ ...a, ends: '1.7E+09' }), /line 2, "expire" is not/],
  ['a database', 'SQLite format 3\0', /not a lease file/],
  ['Kea rows with no header', kea(a), /with its header first/],
  ['a Kea header that lacks a column', KEA_HEADER.replace('expire', 'x'), /no column "expire"/],
])('refuses %s', (_name, text, message) => {
  expect(() => parse(text)).toThrow(message);
});

test('refuses a file past the limit', () => {
  expect(() => parseLeaseFile(Buffer.alloc(MAX_LEASE_FILE_BYTES + 1))).toThrow('limit of 64 MiB');
});

describe.each([
  ['ISC', '', isc],
  ['dnsmasq', '', dnsmasq],
  ['Kea', KEA_HEADER, kea],
])('any %s journal', (_name, header, write) => {
  const record = fc.record({
    mac: fc.constantFrom(A, B, C),
    address: fc.constantFrom('10.0.0.1', '10.0.0.10', '10.0.0.100', '10.0.0.2'),
    ends: fc.integer({ min: NOW - 2, max: NOW + 5 }),
  });
  const journal = fc.array(record, { minLength: 1, maxLength: 6 });
  const textOf = (records) => header + records.map(write).join('');
  const meaningOf = (records) =>
    [...new Map(records.map((entry) => [entry.address, entry])).values()]
      .filter(({ ends }) => ends > NOW)
      .map(({ mac, address }) => [mac, address])
      .sort();

  test('gives the last word on each address, however an editor saved it', () => {
    const saved = fc.constantFrom(
      (text) => text,
      (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`,
      (text) => Buffer.from(`\ufeff${text}`, 'utf16le'),
      (text) => `\n${text.replaceAll('\n', ' \n\n')}`,
      (text) => text.trimEnd(),
      (text) => Buffer.from(`# é\n${text.replaceAll('host', 'hôte')}`, 'latin1'),
    );
    const property = fc.property(journal, saved, (records, save) => {
      expect(live(save(textOf(records))).sort()).toEqual(meaningOf(records));
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });

  test('cut at any byte means what it did just before or just after that record', () => {
    const property = fc.property(journal, (records) => {
      const [before, whole] = [records.slice(0, -1), textOf(records)];
      for (let cut = before.length ? textOf(before).length : 0; cut < whole.length; cut++) {
        expect([meaningOf(before), meaningOf(records)]).toContainEqual(live(whole.slice(0, cut)).sort());
      }
    });
    fc.assert(property, { seed: 2, numRuns: 25 });
  });

  test('with a line of noise in it gives no lease that it does not hold', () => {
    const property = fc.property(journal, fc.string(), fc.nat(), (records, noise, place) => {
      const lines = records.map(write).join('').split('\n');
      lines.splice(1 + (place % lines.length), 0, noise);
      lines.push(write(records[0]));
      const written = records.map(({ mac, address }) => [mac, address]);
      for (const lease of live(header + lines.join('\n'))) expect(written).toContainEqual(lease);
    });
    fc.assert(property, { seed: 3, numRuns: 200 });
  });
});

describe('the stored format', () => {
  const lease = (mac, address, recency = 0) => ({ mac, address, recency, endsAt: Infinity });

  test('stays as it was released', () => {
    const leases = [lease(A, '192.0.2.1', 1), lease(A, '192.0.2.2', 2)];
    const files = new Map([
      ['f2', leases],
      ['f1', leases.slice(1)],
    ]);
    const stored =
      '{"leases":[{"address":"192.0.2.2","file":"f1"},{"address":"192.0.2.2","file":"f2"},{"address":"192.0.2.1","file":"f2"}]}';
    const [[name, data], ...others] = shardsOf(files);
    expect([name, data, others]).toEqual(['metalflow-leases-b', { '52-54-00-00-00-0a': stored }, []]);
    expect(leasesIn({ data })).toEqual([{ mac: A, addresses: ['192.0.2.2', '192.0.2.1'] }]);
  });

  test('is read past what a later version or a person added', () => {
    const data = {
      note: 'hello',
      '52-54-00-00-00-0a': '{"new":1,"leases":[{"address":"a.example"},{"address":"192.0.2.1","new":1}]}',
      '52-54-00-00-00-0b': '{',
    };
    expect(leasesIn({ data })).toEqual([{ mac: A, addresses: ['192.0.2.1'] }]);
    expect(leasesIn({})).toEqual([]);
  });

  test('fits the most leases that we take into ConfigMaps, and refuses one more', () => {
    const longest = 'fd00:1111:2222:3333:4444:5555:6666:7777';
    const leases = Array.from({ length: MAX_LIVE_LEASES }, (_, n) => lease(macOf(n), longest));
    const sizes = [...shardsOf(new Map([['12345678', leases]])).values()].map((data) => JSON.stringify(data).length);
    expect(Math.max(...sizes)).toBeLessThan(1024 * 1024);
    expect(() => shardsOf(new Map([['f', [...leases, leases[0]]]]))).toThrow('limit of 100000');
  });
});

describeWithSharedData('public lease files', () => {
  const seconds = (date) => Date.parse(date) / 1000;
  const metalStack = [
    ['ac:1f:6b:35:ac:62', '192.168.2.27'],
    ['ac:1f:6b:35:ab:2d', '192.168.2.30'],
  ];
  const FILES = [
    ['isc/backup.leases', 0, []],
    ['isc/debian7.leases', 0, []],
    ['isc/dhcpd6-4.2.4.leases', 0, []],
    ['isc/epoch.leases', 0, []],
    [
      'isc/icn-e2e.leases',
      seconds('2019-08-08T23:52:48Z'),
      [
        ['08:00:27:00:ab:c0', '192.168.50.63'],
        ['00:c4:13:04:62:b5', '192.168.50.64'],
        ['00:c3:11:02:61:b5', '192.168.50.65'],
      ],
    ],
    ['isc/icn-e2e.leases', seconds('2019-08-08T23:52:49Z'), []],
    ['isc/metal-stack-small.leases', seconds('2020-06-27T06:45Z'), metalStack],
    ['isc/options.leases', seconds('2016-02-27T08:00Z'), [['24:65:11:d9:a6:b3', '10.10.10.10']]],
    ['dnsmasq/exporter.leases', 0, [['00:00:00:00:00:01', '10.10.10.11']]],
    ['dnsmasq/issue-1199.leases', 1671684071, [['3c:ec:ef:fb:83:4a', '10.0.0.100']]],
    ['dnsmasq/issue-1199.leases', 1671684072, []],
    ['kea/metal-stack-leases4.csv', 1593240600, metalStack],
    [
      'kea/stork-small-leases4.csv',
      1761257850,
      [
        ['03:00:00:00:00:02', '192.110.111.4'],
        ['03:00:00:00:00:01', '192.110.111.3'],
      ],
    ],
    ['kea/stork-small-leases6.csv', 0, []],
  ];

  test.each(FILES)('%s at %d', (path, now, expected) => {
    expect(live(readShared('hosts', path), now)).toEqual(expected);
  });

  test('the large dnsmasq sample gives the last row of each address', () => {
    const text = readShared('hosts/dnsmasq/leases-ui-sample.leases');
    const rows = [...text.matchAll(/^\d+ (\S{17}) (\S+)/gm)];
    const last = new Map(rows.map(([, mac, address]) => [address.replace(/::0$/, '::'), mac]));
    expect(last.size).toBeGreaterThan(150);
    expect(new Map(live(text, 0).map(([mac, address]) => [address, mac]))).toEqual(last);
  });

  test('no record of any file is skipped', () => {
    for (const folder of ['isc', 'dnsmasq', 'kea']) {
      for (const name of listShared('hosts', folder)) {
        expect(parse(readShared('hosts', folder, name))).toMatchObject({ unreadable: [], isUnfinished: false });
      }
    }
  });
});
