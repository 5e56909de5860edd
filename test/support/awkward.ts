import fc from 'fast-check';

const PIECES = [
  ...`yes No ON off y n ~ null None = << 0 00 0644 089 -010 0x1F 0b1 0b_ 1_000 1:30 01:30 1:30.5 1.10 .5 -.5 1. ._ 1e3 1.0e+3 .inf .nan`.split(
    ' ',
  ),
  ...`2020-01-02 --- ... - ? : # , [ ] { } & * ! | > ' " % @ \` \\ $HOME ; é ß 日本 😀 word longer-word-of-some-length`.split(
    ' ',
  ),
  '2001-12-14 21:59:43.10 -5',
  ' ',
  ' ',
  ' ',
  ' ',
  '  ',
  '\n',
  '\n\n',
  '\t',
  '\r',
  '\x1b',
  '\x7f',
  '\x85',
  '\xa0',
  '\u2028',
  '\ufeff',
];

const sentence = fc
  .array(fc.constantFrom('alpha', 'beta', 'gamma delta', "it's", 'é', ''), { minLength: 15, maxLength: 40 })
  .map((words) => words.join(' '));

/** Text that YAML writers and shells get wrong: look-alikes of other types, punctuation, breaks and long lines. */
export const awkwardText = fc.oneof(
  fc.constantFrom(...PIECES),
  fc.array(fc.constantFrom(...PIECES), { maxLength: 4 }).map((pieces) => pieces.join('')),
  fc.array(fc.oneof(sentence, fc.constantFrom(...PIECES)), { maxLength: 4 }).map((pieces) => pieces.join('')),
  fc.string(),
);
