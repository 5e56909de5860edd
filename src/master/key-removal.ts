import { isDeepStrictEqual } from 'node:util';
import { isId } from '../discover/evidence.ts';
import type { Mark } from '../driver/machine.ts';
import type { Destroy, Leftovers } from '../plan/changes.ts';
import { instanceOf, type ListedVm } from '../plan/listed-vms.ts';
import { describeMachines, wasGiven, type AcceptedKey, type KeyClaim } from '../plan/ownership.ts';
import type { Progress } from '../progress/progress.ts';
import type { KeyStore } from '../salt/keys/store.ts';

function replaced({ place }: AcceptedKey): string {
  return `its key stays accepted, since nothing shows that this VM was given that key: ${place}`;
}

/** The accepted key that a mark shows to be its VM's. */
async function acceptedKeyIn(
  store: KeyStore,
  { minionId: id, keys }: Mark,
): Promise<AcceptedKey | undefined> {
  if (!keys || !isId(id)) return undefined;
  const fingerprint = (await store.accepted([id])).get(id);
  if (fingerprint === undefined || !keys.includes(fingerprint)) return undefined;
  return { id, fingerprint, place: store.placeOf(id) };
}

/** Removes the keys that a mark shows to be its VM's. Resolves to false if none was accepted. */
export async function removeKeysIn(stores: readonly KeyStore[], mark: Mark): Promise<void | false> {
  for (const store of stores) {
    if (mark.keys && isId(mark.minionId)) await store.removeUnaccepted(mark.minionId, mark.keys);
    const key = await acceptedKeyIn(store, mark);
    if (key) return store.remove(key.id);
  }
  return false;
}

/** Removes the keys of the VMs that one run destroys, where no other machine can be holding them, and keeps the notes. */
export class KeyRemoval {
  readonly #progress: Progress;
  readonly #stores: readonly KeyStore[];
  readonly #inUse: ReadonlySet<string>;
  readonly #gone = new Set<string>();
  /** The parts that each note is known to hold. */
  readonly #noted = new Map<Destroy, readonly string[]>();
  /** A write that has failed may have taken effect all the same. */
  readonly #tried = new Map<Destroy, KeyStore>();

  /** `inUse` holds the minion ids of the nodes that the same run keeps or makes. */
  constructor(progress: Progress, stores: readonly KeyStore[], inUse: ReadonlySet<string> = new Set()) {
    this.#progress = progress;
    this.#stores = stores;
    this.#inUse = inUse;
  }

  /** Notes the key and these parts, beside any that an earlier destroy noted. A VM is destroyed even if that fails. */
  async note(change: Destroy, mark: Mark | undefined, parts: readonly string[]): Promise<void> {
    const { name, target } = change;
    const { provider, machine } = target;
    const instance = instanceOf(provider, machine.id);
    const warn = (message: string): void => this.#progress.log('warning', message, name);
    const isFirst = !this.#noted.has(change);
    try {
      const claim = await this.#claimNow(change, mark);
      const isSure = claim.kind === 'held' && claim.rivals.length === 0 && !this.#inUse.has(claim.key.id);
      const key = change.keyGoesFirst ? undefined : isSure ? claim.key : await this.#offeredKey(mark);
      const store = key ? this.#storeOf(key) : this.#stores.at(-1);
      const earlier =
        isFirst && (mark?.destroying || machine.leaving) ? await store?.destroyNotes.readAll(warn) : [];
      const before = earlier?.find((one) => one.instance === instance)?.parts ?? this.partsNoted(change);
      const all = [...new Set([...before, ...parts])];
      if (!store || (!key && all.length === 0) || (!isFirst && all.length === before.length)) return;
      const noted = key && { id: key.id, fingerprint: key.fingerprint };
      this.#tried.set(change, store);
      await store.destroyNotes.write({ instance, name, provider: provider.id, key: noted, parts: all });
      this.#noted.set(change, all);
    } catch (error) {
      warn(`if this run is killed, the next will not know what is left: ${this.#progress.describe(error)}`);
    }
  }

  /** The same for a VM that its own run takes back. Resolves to the function that drops the note, if one was needed. */
  async noteRollback(
    { provider, machine }: ListedVm,
    mark: Mark,
  ): Promise<(() => Promise<void>) | undefined> {
    const instance = instanceOf(provider, machine.id);
    for (const store of this.#stores) {
      const accepted = await acceptedKeyIn(store, mark);
      if (!accepted) continue;
      const key = { id: accepted.id, fingerprint: accepted.fingerprint };
      await store.destroyNotes.write({ instance, name: machine.name, provider: provider.id, key, parts: [] });
      return () => store.destroyNotes.remove(instance);
    }
    return undefined;
  }

  partsNoted(change: Destroy): readonly string[] {
    return this.#noted.get(change) ?? [];
  }

  /** All that was noted of this VM is gone. */
  async dropNote(change: Destroy): Promise<void> {
    const { provider, machine } = change.target;
    const removal = this.#tried.get(change)?.destroyNotes.remove(instanceOf(provider, machine.id));
    await (this.#noted.has(change) ? removal : removal?.catch(() => undefined));
  }

  async removeLeftoverKeys({ keys }: Leftovers): Promise<void> {
    for (const key of keys) {
      await this.#removeIfSame(key);
      await this.#storeOf(key)?.removeUnaccepted(key.id, [key.fingerprint]);
    }
  }

  async dropNotesOf({ notes }: Leftovers): Promise<void> {
    for (const store of this.#stores) for (const instance of notes) await store.destroyNotes.remove(instance);
  }

  /** Resolves to a sentence about each key that should perhaps have gone, and has not. */
  async removeKeyOf(change: Destroy, mark: Mark | undefined): Promise<string[]> {
    const { target } = change;
    const { provider, machine } = target;
    const claim = await this.#claimNow(change, mark);
    const warn = (message: string): void => this.#progress.log('warning', message, machine.name);
    this.#gone.add(instanceOf(provider, machine.id));
    if (provider.driver.existingHosts && isId(mark?.minionId))
      for (const store of this.#stores) await store.dropNote(mark.minionId);
    // The minion of a bootstrap that failed has offered its key, which would be in the way of the next VM of that id.
    if (claim.kind !== 'held' && mark?.keys && isId(mark.minionId))
      for (const store of this.#stores) await store.removeUnaccepted(mark.minionId, mark.keys);

    if (claim.kind === 'doubtful')
      return claim.keys.map(
        ({ place }) =>
          `Left behind: the key ${place}, since ${claim.why}. If it was this VM's, remove it with salt-key.`,
      );
    if (claim.kind === 'replaced') warn(replaced(claim.key));
    if (claim.kind === 'held') await this.#remove(claim, warn);
    if (claim.kind === 'none' && !target.spec && mark?.keys?.length && !mark.unfinished)
      warn(`no key of '${mark.minionId}' is accepted here; if another master has it, remove it there`);
    return [];
  }

  /** The plan's claim, unless a bootstrap elsewhere has had another key of the VM's `mark` accepted since. */
  async #claimNow({ target: { machine }, key: planned }: Destroy, mark: Mark | undefined): Promise<KeyClaim> {
    const isSettled =
      !mark?.unfinished && !machine.mark?.unfinished && isDeepStrictEqual(mark?.keys, machine.mark?.keys);
    if (!mark || machine.presumed || isSettled) return planned;
    for (const store of this.#stores) {
      const key = await acceptedKeyIn(store, mark);
      if (!key) continue;
      const rivals =
        planned.kind === 'held' ? planned.rivals.filter((rival) => wasGiven(rival.machine, key)) : [];
      return { kind: 'held', key, rivals };
    }
    return planned;
  }

  async #remove(
    { key, rivals }: Extract<KeyClaim, { kind: 'held' }>,
    warn: (message: string) => void,
  ): Promise<void> {
    const { id, place } = key;
    const living = rivals.filter(
      ({ provider, machine }) => !this.#gone.has(instanceOf(provider, machine.id)),
    );
    if (living.length > 0)
      return warn(`its key stays accepted, since ${describeMachines(living)} may hold it: ${place}`);
    if (this.#inUse.has(id))
      return warn(`its key stays accepted, since a node of the map has that minion id: ${place}`);
    if (!(await this.#removeIfSame(key))) warn(replaced(key));
  }

  /** The key that the minion of a failed bootstrap has offered, and its master has not accepted. */
  async #offeredKey(mark: Mark | undefined): Promise<AcceptedKey | undefined> {
    const { minionId: id, keys, unfinished } = mark ?? {};
    if (!unfinished || !keys || !isId(id)) return undefined;
    for (const store of this.#stores) {
      const offered = (await store.unaccepted([id])).find(({ fingerprint }) => keys.includes(fingerprint));
      if (offered) return { id, fingerprint: offered.fingerprint, place: store.placeOf(id) };
    }
    return undefined;
  }

  /** Resolves to false if another key has been accepted since the plan was made. */
  async #removeIfSame(key: AcceptedKey): Promise<boolean> {
    const store = this.#storeOf(key);
    const current = (await store?.accepted([key.id]))?.get(key.id);
    if (current === key.fingerprint) await store?.remove(key.id);
    return current === undefined || current === key.fingerprint;
  }

  #storeOf({ id, place }: AcceptedKey): KeyStore | undefined {
    return this.#stores.find((store) => store.placeOf(id) === place);
  }
}

/** For the ids of VMs that were not found. */
export async function nameLeftoverKeys(
  progress: Progress,
  stores: readonly KeyStore[],
  ids: readonly string[],
): Promise<void> {
  for (const store of stores)
    for (const id of (await store.accepted(ids.filter(isId))).keys())
      progress.log(
        'warning',
        `no VM was found for minion '${id}', but its key is still accepted: ${store.placeOf(id)}`,
      );
}
