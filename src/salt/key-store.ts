import { lstatSync, readFileSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { CloudError, codeOf, fileProblem } from '../driver/errors.ts';
import { keyFingerprint } from '../driver/fingerprint.ts';
import { makeDirectory, unlessMissing, writeAtomically } from '../driver/files.ts';

const ACCEPTED = 'minions';
const OTHER_STATES = { minions_pre: 'pending', minions_rejected: 'rejected', minions_denied: 'denied' };

/** The master's minion keys, as files under its `pki_dir`. */
export class KeyStore {
  readonly directory: string;

  constructor(directory: string) {
    this.directory = directory;
  }

  pathOf(id: string, state: string = ACCEPTED): string {
    // An id can come from a mark on a VM, which anyone with access to the cloud can edit.
    if (id !== basename(id) || id === '' || id.startsWith('.'))
      throw new CloudError(`${JSON.stringify(id)} is not a minion id`);
    return join(this.directory, state, id);
  }

  isAccepted(id: string): boolean {
    return this.#exists(this.pathOf(id));
  }

  /** Of the accepted key, if there is one. */
  fingerprintOf(id: string): string | undefined {
    const text = this.#text(this.pathOf(id));
    return text === undefined ? undefined : keyFingerprint(text);
  }

  /** A sentence for each other key of this id that is waiting or was turned away. */
  staleKeys(id: string, publicKey: string): string[] {
    return Object.entries(OTHER_STATES)
      .filter(([state]) => ![undefined, publicKey].includes(this.#text(this.pathOf(id, state))))
      .map(
        ([state, word]) =>
          `the master also holds a ${word} key for '${id}', from another machine or an earlier one; remove ${this.pathOf(id, state)}`,
      );
  }

  /** Accepts a key, and returns how to take that back, which restores any key that it replaced. */
  accept(id: string, publicKey: string, { replace }: { replace: boolean }): () => void {
    const path = this.pathOf(id);
    const read = (): Buffer | undefined => unlessMissing(() => readFileSync(path));
    const earlier = this.#attempt('accept the key at', path, () => {
      for (const state of ['minions_pre', 'minions_rejected']) makeDirectory(join(this.directory, state));
      const before = read();
      try {
        writeAtomically(path, publicKey, { replace: replace || before?.toString().trim() === publicKey });
      } catch (error) {
        throw codeOf(error) === 'EEXIST'
          ? new CloudError(
              `another key for minion '${id}' was accepted during this run, and is left in place`,
            )
          : error;
      }
      const pending = this.pathOf(id, 'minions_pre');
      if (this.#text(pending) === publicKey) rmSync(pending);
      return before;
    });
    return () =>
      this.#attempt('withdraw the key at', path, () => {
        // Someone may have accepted another key meanwhile; that one is theirs.
        if (read()?.toString() !== publicKey) return;
        if (earlier) writeAtomically(path, earlier, { replace: true });
        else rmSync(path);
      });
  }

  /** Removes the accepted key of exactly this id. */
  remove(id: string): void {
    const path = this.pathOf(id);
    this.#attempt('remove the key at', path, () => rmSync(path, { force: true }));
  }

  #text(path: string): string | undefined {
    return this.#attempt('read', path, () => unlessMissing(() => readFileSync(path, 'utf8'))?.trim());
  }

  #exists(path: string): boolean {
    return this.#attempt('look for', path, () => lstatSync(path, { throwIfNoEntry: false }) !== undefined);
  }

  #attempt<T>(action: string, path: string, work: () => T): T {
    try {
      return work();
    } catch (error) {
      throw error instanceof CloudError
        ? error
        : new CloudError(`cannot ${action} ${path}: ${fileProblem(error)}`, { cause: error });
    }
  }
}
