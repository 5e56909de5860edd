import fc from 'fast-check';

export const MARKUP = [
  ...`< > </ /> <a> </text> & &amp; &#60; &#0; &#xD800; &#99999999999; &e; ]]> <![CDATA[ <!-- --> <? ?> " ' = % %2f %25 / \\`.split(
    ' ',
  ),
  ' ',
  '\t',
  '\r\n',
  '\r',
  '\x85',
  '\u2028',
  '\ufeff',
];

const FORBIDDEN = ['\0', '\x1b', '\ud800', '\udc00', '\ufffe', '\uffff'];

/** Text that XML writers get wrong, some of which XML cannot carry at all. */
export const anyText = fc
  .array(
    fc.oneof(
      { arbitrary: fc.constantFrom(...MARKUP), weight: 12 },
      { arbitrary: fc.string({ unit: 'grapheme', maxLength: 4 }), weight: 6 },
      fc.string({ unit: 'binary', maxLength: 3 }),
      fc.constantFrom(...FORBIDDEN),
    ),
  )
  .map((parts) => parts.join(''));

/** XML 1.0's rule for a character. */
export function isCarried(text) {
  return Array.from(text, (character) => character.codePointAt(0)).every((code) =>
    code < 0x20
      ? [9, 10, 13].includes(code)
      : code < 0xd800 || (code > 0xdfff && code !== 0xfffe && code !== 0xffff),
  );
}
