import { readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { CloudError, codeOf, fileProblem } from '../../driver/errors.ts';
import { makeDirectory, unlessMissing, writeAtomically } from '../../driver/files.ts';
import type { Shelf } from './shelf.ts';

function attempt<T>(action: string, path: string, work: (path: string) => T): T {
  try {
    return work(path);
  } catch (error) {
    throw new CloudError(`cannot ${action} ${path}: ${fileProblem(error)}`, { cause: error });
  }
}

/** A `pki_dir` on this machine. */
export function directoryShelf(directory: string): Shelf {
  const placeOf = (path: string): string => join(directory, path);
  const put = (file: string, text: string, replace: boolean): boolean => {
    for (const state of ['minions_pre', 'minions_rejected']) makeDirectory(placeOf(state));
    try {
      writeAtomically(file, text, { replace });
      return true;
    } catch (error) {
      if (codeOf(error) === 'EEXIST') return false;
      throw error;
    }
  };
  return {
    placeOf,
    read: async (paths) =>
      new Map(
        paths.flatMap((path) => {
          const text = attempt(
            'read',
            placeOf(path),
            (file) =>
              // Most of a new map's keys are absent, and an exception for each is slow.
              statSync(file, { throwIfNoEntry: false }) && unlessMissing(() => readFileSync(file, 'utf8')),
          );
          return text === undefined ? [] : [[path, text] as const];
        }),
      ),
    write: async (path, text, replace) =>
      attempt('write the key at', placeOf(path), (file) => put(file, text, replace)),
    remove: async (path) =>
      attempt('remove the key at', placeOf(path), (file) => rmSync(file, { force: true })),
  };
}
