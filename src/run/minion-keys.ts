import type { VmSpec } from '../config/spec.ts';
import type { Context } from '../driver/contract.ts';
import { getsKey, type Build } from '../plan/apply.ts';
import { generateMinionKey, type KeyPair } from '../salt/key-pair.ts';
import type { KeyStore } from '../salt/key-store.ts';

/** Makes the keys of a run, and accepts them. */
export class MinionKeys {
  readonly #store: KeyStore;
  readonly #early = new Map<VmSpec, Promise<KeyPair>>();

  constructor(store: KeyStore) {
    this.#store = store;
  }

  /**
   * One key takes longer than all the rest of one bootstrap, so the first that is likely to be needed
   * is begun before the checks and listings.
   */
  startFirst(specs: Iterable<VmSpec>, replacing: boolean, signal: AbortSignal): void {
    const [spec] = specs;
    if (
      !spec ||
      spec.invalid.size > 0 ||
      !getsKey(spec) ||
      spec.settings.priv_key ||
      spec.settings.pub_key !== undefined
    )
      return;
    try {
      if (!replacing && this.#store.isAccepted(spec.minion.id)) return;
    } catch {
      // The checks that follow report a bad id or an unreadable store, with its place.
      return;
    }
    const pending = generateMinionKey(spec.settings.keysize, signal);
    pending.catch(() => undefined);
    this.#early.set(spec, pending);
  }

  async make(spec: VmSpec, supplied: KeyPair | undefined, signal: AbortSignal): Promise<KeyPair | undefined> {
    if (!getsKey(spec)) return undefined;
    return supplied ?? this.#early.get(spec) ?? generateMinionKey(spec.settings.keysize, signal);
  }

  /** Returns how to withdraw it. */
  accept({ minion: { id } }: VmSpec, build: Build, key: KeyPair, log: Context['log']): () => void {
    const store = this.#store;
    for (const stale of store.staleKeys(id, key.publicKey)) log('warning', stale);
    const former = build.existing?.mark?.minionId;
    if (former !== undefined && former !== id && store.isAccepted(former)) {
      log('warning', `the key of its former minion id is still accepted: ${store.pathOf(former)}`);
    }
    return store.accept(id, key.publicKey, { replace: build.replaceKey });
  }
}
