import { distance } from 'fastest-levenshtein';

function closest(word: string, candidates: readonly string[]): string | undefined {
  const lower = word.toLowerCase().replaceAll('-', '_');
  const gap = (candidate: string): number => distance(lower, candidate.toLowerCase().replaceAll('-', '_'));
  const allowed = lower.length < 5 ? 1 : 2;
  const misspelt = candidates
    .filter((candidate) => gap(candidate) <= allowed)
    .toSorted((a, b) => gap(a) - gap(b));
  // `port` for `ssh_port`, and the other way round.
  const partial = candidates
    .filter((candidate) => candidate.endsWith(`_${lower}`) || lower.endsWith(`_${candidate}`))
    .toSorted((a, b) => gap(a) - gap(b));
  return misspelt[0] ?? partial[0];
}

/** A clause to end a message with, or nothing if no candidate is close. */
export function didYouMean(word: string, candidates: Iterable<string>): string {
  const best = closest(word, [...candidates]);
  return best === undefined ? '' : `; did you mean '${best}'?`;
}
