import { readdirSync, statSync } from 'node:fs';
import { join, sep } from 'node:path';
import picomatch from 'picomatch';
import { compareText } from '../driver/data.ts';
import { codeOf } from '../driver/errors.ts';

function namesIn(directory: string): string[] {
  try {
    return readdirSync(directory);
  } catch (error) {
    // A directory that may not be read must not look like an empty one.
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return [];
    throw error;
  }
}

/** The files that match a pattern with `*`, `?` and `[...]`, in name order. Hidden files never match a wildcard. */
export function filesMatching(pattern: string, directory: string): string[] {
  let paths = [pattern.startsWith(sep) ? sep : directory];
  for (const part of pattern.split(sep)) {
    if (!/[*?[]/.test(part)) {
      paths = paths.map((path) => join(path, part));
      continue;
    }
    const matches = picomatch(part, { nobrace: true, noextglob: true, nonegate: true, posix: true });
    paths = paths.flatMap((path) =>
      namesIn(path)
        .filter((name) => matches(name))
        .map((name) => join(path, name)),
    );
  }
  return paths
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isDirectory() === false)
    .toSorted(compareText);
}
