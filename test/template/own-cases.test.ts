import { readFileSync } from 'node:fs';
import { FUNCTIONS } from '../../domain/template/functions/index.js';
import { compileTemplate, dataFromJson } from '../../domain/template/index.js';
import { templateData } from '../../domain/vino/template-data.js';

// fixtures/record.go fills in what Go and sprig make of each template.
const { data, cases } = JSON.parse(readFileSync(new URL('fixtures/cases.json', import.meta.url), 'utf8'));

describe('as Go and sprig do', () => {
  const render = (template) => compileTemplate(template)(dataFromJson(JSON.stringify(data))).toString();

  test.each(cases.filter(({ fails }) => !fails))('$template', ({ template, output }) => {
    expect(render(template)).toBe(output);
  });

  test.each(cases.filter(({ fails }) => fails))('$template fails in $fails', ({ template, fails }) => {
    expect(() => render(template)).toThrow(expect.objectContaining({ phase: fails }));
  });

  test('every function has a case', () => {
    const words = new Set(cases.flatMap(({ template }) => template.match(/\w+/g)));
    expect([...FUNCTIONS.keys()].filter((name) => !words.has(name))).toEqual([]);
  });
});

describe('a Vino’s data', () => {
  const nic = { name: 'oam', network: 'lan', ipAddress: '10.1.0.10', netMask: '255.255.0.0', options: { queues: '4' } };
  const input = {
    bmhName: 'lab-a-worker-0',
    node: { name: 'worker', count: 2, diskDrives: [{ name: 'root', options: { sizeGb: 30 } }, { name: 'seed' }] },
    networks: [{ name: 'lan', bridgeIP: '10.1.0.1', allocationStart: '10.1.0.10', routes: [{ gateway: '10.1.0.1' }] }],
    domain: { name: 'worker-0', interfaces: [nic] },
  };
  const render = (dialect, template) => compileTemplate(template)(templateData(dialect, input)).toString();

  test.each([
    ['current', '{{ .BMHName }} {{ .Name }} {{ .BuilderDomain.Name }}', 'lab-a-worker-0 worker-0 worker-0'],
    [
      'current',
      '{{ range .Interfaces }}{{ .NetMask }} {{ .NetworkInterface.NetworkName }}{{ end }}',
      '255.255.0.0 lan',
    ],
    ['current', '{{ range .Interfaces }}{{ .MTU }} {{ quote .Type }} {{ .Options.queues }}{{ end }}', '0 "" 4'],
    [
      'current',
      '{{ range .Networks }}{{ .BridgeIP }} {{ .Network.Name }} {{ .Routes }}{{ end }}',
      '10.1.0.1 lan [{  10.1.0.1}]',
    ],
    ['current', '{{ range .Node.DiskDrives }}{{ with .Options }}{{ .SizeGB }}{{ else }}-{{ end }}{{ end }}', '30-'],
    ['legacy', '{{ range .Networks }}{{ .AllocationStart }} {{ toJson .DNSServers }}{{ end }}', '10.1.0.10 null'],
  ])('in the %s dialect, %s', (dialect, template, output) => {
    expect(render(dialect, template)).toBe(output);
  });

  test.each([
    ['current', '{{ .bmhName }}', 'bmhName'],
    ['current', '{{ range .Networks }}{{ .AllocationStart }}{{ end }}', 'AllocationStart'],
    ['legacy', '{{ range .Networks }}{{ .BridgeIP }}{{ end }}', 'BridgeIP'],
    ['current', '{{ range .Node.DiskDrives }}{{ .Options.SizeGB }}{{ end }}', 'nil pointer'],
  ])('in the %s dialect, %s fails', (dialect, template, cause) => {
    expect(() => render(dialect, template)).toThrow(cause);
  });
});
