import fc from 'fast-check';
import { compileTemplate, dataFromJson, TemplateError } from '../../domain/template/index.js';

const DATA = '{"s":"hé","n":3,"f":2.5,"nil":null,"big":9007199254740993,"v":[1,"a",null],"m":{"b":1,"a":{"c":2}}}';
const render = (template, data = DATA) => compileTemplate(template)(dataFromJson(data)).toString();

function failure(template) {
  try {
    render(template);
  } catch (error) {
    if (error instanceof TemplateError) return `${error.phase} ${error.message}`;
    throw error;
  }
  return 'no failure';
}

test.each([
  ['a  {{- /* note */ -}}\n b {{-1}}', 'ab -1'],
  ['{{ range $i := 3 }}{{ $i }}{{ end }}{{ range 0 }}x{{ else }}!{{ end }}', '012!'],
  ['{{ with .no }}a{{ else with .n }}{{ . }}{{ end }}', '3'],
  ['{{ $k := 0 }}{{ $e := 0 }}{{ range $k, $e = .m }}{{ end }}{{ $k }}={{ $e }}', 'b=1'],
  ['{{ range .v }}{{ range $.no }}{{ else }}{{ continue }}{{ end }}x{{ end }}', ''],
  ['{{ define "t" }} {{ end }}{{ define "t" }}<{{ $ }}>{{ end }}{{ template "t" .n }}', '<3>'],
  ["{{ 0o17 }} {{ 0x1p-2 }} {{ -0.0 }} {{ '\\n' }} {{ 1+2i }} {{ .big }}", '15 0.25 -0 10 (1+2i) 9007199254740993'],
  ['{{ .no.deeper }} {{ .nil }} {{ .v }} {{ .m }}', '<no value> <no value> [1 a <nil>] map[a:map[c:2] b:1]'],
  ['{{ eq .no nil }} {{ eq .no 1 }} {{ eq (add 1 2) .n }} {{ lt "z" "é" }}', 'true false true true'],
  ['{{ printf "%.0f %.1f %e %g %8.3v" 2.5 0.25 1234.5 1e-7 .f }}', '2 0.2 1.234500e+03 1e-07      2.5'],
  ['{{ printf "%#x %+05d %-4d| %U %q %3s|% x" 255 42 7 233 233 "é" "ab" }}', "0xff +0042 7   | U+00E9 'é'   é|61 62"],
  ['{{ printf "%[2]d %[1]*d %T %z %" 3 4 (add 1) 5 }}', '4   4 int64 %!z(int=5) %!(NOVERB)'],
  ['{{ printf "%#v" .v }}', '[]interface {}{1, "a", interface {}(nil)}'],
  ['{{ html "<a&\'>" }} {{ js "a=\'b\'" }} {{ urlquery "a b/é" }}', "&lt;a&amp;&#39;&gt; a\\u003D\\'b\\' a+b%2F%C3%A9"],
  [
    '{{ len .s }} {{ trunc 2 .s | quote }} {{ index .s 1 }} {{ upper "ßé" }} {{ title "a-b c_d" }}',
    '3 "h\\xc3" 195 ßÉ A-B C_d',
  ],
  [
    '{{ int "010" }} {{ int "0x1f" }} {{ add 9223372036854775807 1 }} {{ round 2.45 1 }}',
    '10 0 -9223372036854775808 2.5',
  ],
  [
    '{{ has (add 1) (list 1) }} {{ uniq (list 1 1.0 "1" 1) }} {{ slice (list) }} {{ rest (list) | toJson }}',
    'false [1 1 1] <no value> null',
  ],
  [
    '{{ merge (dict "a" (dict "c" 0 "d" 1)) .m }} {{ keys .m }} {{ omit .m "a" }}',
    'map[a:map[c:2 d:1] b:1] [a b] map[b:1]',
  ],
  ['{{ regexReplaceAll "(?P<n>b)|x*" "abc" "[$n$1x$$]" }} {{ regexMatch "(" "" }}', '[$]a[b$]c[$] false'],
  [
    '{{ b64dec "a!" }} {{ dir "10.0.0.0/24" }} {{ base "10.0.0.0/24" }}',
    'illegal base64 data at input byte 1 10.0.0.0 24',
  ],
  [
    '{{ splitn "." 2 "a.b.c" }} {{ replace "" "-" "hé" }} {{ toJson "<\\u2028" }}',
    'map[_0:a _1:b.c] -h-é- "\\u003c\\u2028"',
  ],
])('%s', (template, expected) => {
  expect(render(template)).toBe(expected);
});

test.each([
  ['é\n é {{ nope }}', 'parse line 2, column 7: function "nope" not defined'],
  ['a\n{{ if .n }}\nb', 'parse line 2, column 4: unexpected EOF'],
  ['{{ "a }}', 'parse line 1, column 4: unterminated quoted string'],
  ['{{ 08 }}', 'malformed number'],
  ['{{ .n | 1 }}', 'non executable command'],
  ['{{ $x := 1 }}{{ define "t" }}{{ $x }}{{ end }}', 'undefined variable "$x"'],
  ['\n\n{{ upper .n }}', 'exec line 3, column 10: wrong type for value; expected string; got int'],
  ['{{ until (add 1 2) }}', 'expected int; got int64 (convert it with int)'],
  ['{{ .nil.x }}', 'nil pointer evaluating field x'],
  ['{{ eq .v .v }}', 'non-comparable type'],
  ['{{ hasKey (split "." "a") "_0" }}', 'got map[string]string'],
])('%j fails with its place and cause', (template, message) => {
  expect(failure(template)).toContain(message);
});

describe('a template cannot reach outside or run without bound', () => {
  test.each([
    'env',
    'expandenv',
    'getHostByName',
    'now',
    'randAlpha',
    'uuidv4',
    'genPrivateKey',
    'shuffle',
    'constructor',
  ])('there is no function %s', (name) =>
    expect(failure(`{{ ${name} }}`)).toContain(`parse line 1, column 4: function "${name}" not defined`),
  );

  test.each([
    ['an endless loop', '{{ range 9000000000 }}{{ end }}', 'too many steps'],
    ['a huge list', '{{ until 9000000000 }}', 'too many steps'],
    ['a list that doubles', '{{ $l := list 1 }}{{ range 99 }}{{ $l = concat $l $l }}{{ end }}', 'too many steps'],
    [
      'a tree that doubles',
      '{{ $l := 1 }}{{ range 99 }}{{ $l = list $l $l }}{{ end }}{{ toJson $l }}',
      'too many steps',
    ],
    ['a string that doubles', '{{ $s := "x" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}', 'longer than 4 MiB'],
    ['a huge repeat', '{{ repeat 9000000000 "x" }}', 'longer than 4 MiB'],
    ['a huge indent', '{{ repeat 9999 "\\n" | indent 999999 }}', 'longer than 4 MiB'],
    ['output too large for a Secret', '{{ range 1025 }}{{ repeat 1024 "x" }}{{ end }}', 'larger than 1 MiB'],
    ['endless recursion', '{{ define "t" }}{{ template "t" }}{{ end }}{{ template "t" }}', 'maximum template depth'],
    ['deep parentheses', `{{ ${'('.repeat(9999)}1${')'.repeat(9999)} }}`, 'nested more than'],
    ['a dict that holds itself', '{{ $d := dict }}{{ set $d "d" $d }}', 'contains itself'],
    ['a costly pattern', '{{ regexFindAll "(a*b|a){99}" (repeat 999999 "a") -1 }}', 'too many steps'],
  ])('%s is stopped', (_name, template, message) => {
    expect(failure(template)).toContain(message);
  });

  test('a pattern that makes other engines backtrack for ever just fails to match', () => {
    expect(render('{{ regexMatch "^(a+)+$" (print (repeat 200 "a") "!") }}')).toBe('false');
  });

  test('no text at all ends in anything but output or a TemplateError', () => {
    const words =
      '{{ }} {{- -}} . .v .m $ $x := | ( ) "a" 1 -1 nil if range else end index slice printf "%*[9]d" substr set dict , `';
    const pieces = fc.array(fc.constantFrom(...words.split(' '), ' ', ' ', ' '), { maxLength: 12 });
    fc.assert(
      fc.property(pieces, (parts) => typeof failure(`{{ ${parts.join(' ')} }}`) === 'string'),
      { seed: 1, numRuns: 2000 },
    );
  });
});
