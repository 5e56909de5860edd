import fc from 'fast-check';

/** One of the texts, after a few slips of the hand: a piece is put in, cut out, or copied from elsewhere. */
export function mutantsOf(texts, piece) {
  const slip = fc.tuple(fc.nat(), fc.nat(8), fc.oneof(piece, fc.constant(''), fc.nat()));
  const apply = (text, [where, cut, put]) => {
    const [at, from] = [where % (text.length + 1), Number(put) % (text.length + 1)];
    const added = typeof put === 'string' ? put : text.slice(from, from + 20);
    return text.slice(0, at) + added + text.slice(at + cut);
  };
  return fc
    .tuple(fc.constantFrom(...texts), fc.noBias(fc.array(slip, { minLength: 1, maxLength: 3 })))
    .map(([text, slips]) => slips.reduce(apply, text));
}
