// Templates that take seconds to reach a limit, and long runs of random ones.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { SALT } from '../../../src/template/library/library.ts';
import { cloudSite } from '../../support/cloud-site.ts';
import { VARIABLES } from '../../support/expression-maker.ts';
import { sized } from '../size.ts';
import { fuzzing } from '../../support/fuzz.ts';
import { mutantsOf } from '../../support/mutants.ts';
import { ROOT, Site } from '../../support/site.ts';
import { TemplateMaker } from '../../support/template-maker.ts';
import { doubling, render } from '../../support/templates.ts';

const fixture = (name) => JSON.parse(readFileSync(join(ROOT, 'test/fixtures', name), 'utf8'));
const LOCATED = /^t:\d+:\d+: \S/;

describe('limits', () => {
  const STEPS = 'limit of 10,000,000 steps';
  const TIME = 'regular expressions take more than the limit of 2 s';
  const TEXT = 'limit of 16 MiB';

  test.each([
    ['{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}', STEPS],
    ['{% set l = [1] %}{% for a in l %}{% do l.append(a) %}{% endfor %}', STEPS],
    ["{% for a in range(99999) %}{{ 'a' * 999 }}{% endfor %}", TEXT],
    [`${doubling('[]', '[ns.a, ns.a]')}{{ ns.a == ns.b }}`, STEPS],
    [`${doubling('[]', '[ns.a, ns.a]')}{{ ns.a }}`, /limit of/],
    ['{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(60) }}', STEPS],
    ["{{ ('a' * 60) is match('(a+)+b') }}", TIME],
    ["{{ ('a' * 9999) | regex_search('a*a*a*b') }}", TIME],
    ["{{ ('a' * 99999 ~ 'b' ~ 'a' * 99999) in 'a' * 9999999 }}", STEPS],
    ["{% for i in range(9999) %}{{ ('a' * 22) is match('(a+)+b') }}{% endfor %}", TIME],
    [
      "{% for a in range(99999) %}{% for b in range(9) %}{{ 'a' is match('a') }}{% endfor %}{% endfor %}",
      /limit of/,
    ],
    ['{{ range(30) | permutations | list }}', STEPS],
    ['{{ range(99) | combinations(9) | list }}', STEPS],
    ['{{ range(99) | product(range(99), range(99), range(99), []) | list }}', STEPS],
    ["{% for i in range(99999) %}{{ [1] | random_shuffle('s') }}{% endfor %}", STEPS],
    ["{{ 0 | strftime('%c' * 999999) }}", STEPS],
    ["{{ [1] | json_query('[@, @][] | ' * 40 ~ '@') }}", STEPS],
    ["{{ 'a' | check_whitelist_blacklist('[' * 9999999) }}", 'such a [...] in a pattern'],
    ["{{ ('a' * 60) | check_whitelist_blacklist('(a+)+b') }}", TIME],
    ...[...sized(['python', 'json_encode_list'], []), 'json_query("[][][]" * 30)'].map((filter) => [
      `${doubling('[]', '[ns.a, ns.a]')}{{ ns.a | ${filter} }}`,
      /limit of/,
    ]),
    ...sized([[`${doubling('{}', "{'a': ns.a, 'b': ns.a}")}{{ {'r': ns.a} | xml }}`, /limit of/]], []),
    [
      Array.from(
        { length: 40 },
        (_, n) => `{% block b${n} %}{{ self.b${n + 1}() ~ self.b${n + 1}() }}{% endblock %}`,
      ).join('') + '{% block b40 %}{% endblock %}',
      STEPS,
    ],
    [`${doubling('()', '(ns.a, ns.a)')}{{ {}[ns.a] }}`, /limit of/],
  ])('%s', (template, message) => {
    expect(render(template).error).toMatch(message);
  });

  test.each([
    ['brackets', `{{ ${'('.repeat(100_000)}1${')'.repeat(100_000)} }}`],
    ['signs', `{{ ${'-'.repeat(100_000)}1 }}`],
    ['blocks', '{% if 1 %}'.repeat(100_000)],
    ['operators', `{{ 1${' + 1'.repeat(100_000)} }}`],
    [
      'generators',
      "{% set ns = namespace(g=[1]) %}{% for i in range(99999) %}{% set ns.g = ns.g | map('abs') %}{% endfor %}{{ ns.g | list }}",
    ],
  ])('100,000 nested %s', (_name, template) => {
    expect(render(template).error).toMatch(/^t:1:\d+: .*nested/);
  });
});

describe('whatever the template', () => {
  test('it renders, or stops at a place', () => {
    const piece = fc.oneof(
      fc.constantFrom(
        ...'{{ }} {% %} {# #} - + ( ) [ ] { } , . : | ~ = == * ** % // " \' \\ \n 1 0x 1e 2.5 s l d loop'.split(
          ' ',
        ),
      ),
      fc.constantFrom(
        ...'if else elif endif for in endfor set endset macro endmacro call raw endraw is not with import from as'.split(
          ' ',
        ),
      ),
      fc.string({ unit: 'binary', maxLength: 2 }),
    );
    const soup = fc.tuple(
      fc.constantFrom('', '{{ ', '{% '),
      fc.array(piece),
      fc.constantFrom('', ' '),
      fc.constantFrom('', ' }}', ' %}'),
    );
    const { context, files, cases } = fixture('jinja.json');
    const real = [
      ...Object.values(cases).map(({ template }) => template),
      ...Object.keys(fixture('salt-filters.expected.json')),
    ];
    const texts = fc.oneof(
      soup.map(([start, pieces, gap, end]) => start + pieces.join(gap) + end),
      mutantsOf(real, piece),
    );
    const given = { variables: { ...VARIABLES, ...context }, roots: [new Site(files).dir] };
    fc.assert(
      fc.property(texts, (text) => {
        const { output, error } = render(text, given);
        expect(output !== undefined || /^\S+:\d+:\d+: /.test(error)).toBe(true);
      }),
      fuzzing(8000),
    );
  });

  test('no filter or test crashes on any arguments, or puts a secret in its error', () => {
    const maker = new TemplateMaker(fuzzing().seed);
    const uses = [
      ...[...SALT.filters.keys()].map((name) => `| ${name}`),
      ...[...SALT.tests.keys()].filter((name) => /\w/.test(name)).map((name) => `is ${name}`),
    ];
    const operand = () =>
      maker.pick([
        'secret',
        '[secret]',
        '{secret: secret}',
        maker.expression('any', 0),
        maker.expression('any', 1),
      ]);
    const errors = uses.flatMap((use) =>
      Array.from({ length: 40 }, (_, index) => {
        const template = `{{ [(${operand()}) ${use}(${Array.from({ length: index % 4 }, operand).join(', ')})] | map('list') | list }}`;
        return render(template, { variables: { ...VARIABLES, secret: 'Tr0ub4dor' } }).error ?? [];
      }).flat(),
    );
    expect(errors.length).toBeGreaterThan(1000);
    expect(errors.filter((error) => !LOCATED.test(error) || /Tr0ub4dor/i.test(error))).toEqual([]);
  });
});

test('a loop can make as many nodes as a map may have', async () => {
  const { site } = cloudSite({
    'site.map': `vm:\n{% for n in range(50000) %}\n  - {{ 'n%05d' | format(n) }}: {grains: {{ {'rack': n // 40} | json }}}\n{% endfor %}`,
  });
  expect(Object.keys((await site.call('-m site.map -y n49999')).json)).toEqual(['n49999']);
});
