import type { Context } from 'cloudctl/driver';
import type { Api } from '../api/api.ts';
import type { Server, Volume } from '../api/resources.ts';
import type { Metadata } from '../marks.ts';
import type { VmSettings } from '../settings/vm.ts';
import { isRootOf } from '../volumes.ts';
import { entriesIn, isNewData, type Entry } from './entries.ts';
import { hasSizeOf, identifyVolumes, isMadeFrom } from './identify.ts';
import { isNamedBy } from './kept.ts';
import {
  CARRIED,
  entryOfLabel,
  hasMountOf,
  isLabelled,
  isLabelledFor,
  LABEL_KEYS,
  labelFor,
  type Owner,
} from './label.ts';

// Pairs a server's data volumes with entries that may have changed since the server was made.

export interface Match {
  /** The volume of each entry for a new data volume. It may have another size. */
  readonly paired: ReadonlyMap<Entry, Volume>;
  /** The entries that have none. */
  readonly unserved: readonly Entry[];
  /** The data volumes that belong to no entry, and that no setting names. */
  readonly spare: readonly Volume[];
}

type Rule = (entry: Entry, unserved: readonly Entry[], spare: readonly Volume[]) => Volume | undefined;

function only<T>(items: readonly T[]): T | undefined {
  return items.length === 1 ? items[0] : undefined;
}

function deviceOf({ attachments }: Volume): string {
  return attachments[0]?.device ?? '';
}

/** The rules for what `identifyVolumes` leaves open, the surest first. */
function rulesFor(server: Server, entries: readonly Entry[]): Rule[] {
  const labelledAs = (entry: Entry, spare: readonly Volume[]): Volume[] =>
    spare.filter((volume) => isLabelledFor(volume, server.name) && entryOfLabel(volume, entries) === entry);
  const madeFor = (entry: Entry, spare: readonly Volume[]): Volume[] =>
    spare.filter((volume) => !isLabelled(volume) && isMadeFrom(entry, volume, server));
  const byMount: Rule = (entry, _unserved, spare) =>
    only(labelledAs(entry, spare).filter((volume) => hasMountOf(entry, volume)));
  // With another size, a place in the list counts only if nothing suggests that another entry has been put there.
  const byPlace: Rule = (entry, unserved, spare) => {
    const volume = only(labelledAs(entry, spare));
    if (!volume || volume.metadata[LABEL_KEYS.mount]) return undefined;
    const mayHaveMoved = unserved.some(
      (other) => hasSizeOf(other, volume) && labelledAs(other, spare).length === 0,
    );
    return mayHaveMoved ? undefined : volume;
  };
  // Where cloudctl mounts none of several that look alike, it does not matter which entry gets which.
  const bySize: Rule = (entry, unserved, spare) => {
    const fitting = madeFor(entry, spare).filter((volume) => hasSizeOf(entry, volume));
    const [first] = fitting.toSorted((a, b) => deviceOf(a).localeCompare(deviceOf(b)));
    const rivals = unserved.filter(
      (other) => first && hasSizeOf(other, first) && isMadeFrom(other, first, server),
    );
    const isClear = fitting.length === 1 && rivals.length === 1;
    return isClear || rivals.every(({ mount }) => mount === undefined) ? first : undefined;
  };
  const byElimination: Rule = (entry, unserved, spare) => {
    const volume = only(madeFor(entry, spare));
    return volume && only(unserved.filter((other) => isMadeFrom(other, volume, server))) && volume;
  };
  return [byMount, byPlace, bySize, byElimination];
}

export async function matchVolumes(
  api: Api,
  server: Server,
  settings: Partial<VmSettings>,
  attached: readonly Volume[],
  context: Context,
): Promise<Match> {
  const entries = entriesIn(settings);
  const data = attached.filter(
    (volume) => !isRootOf(server, volume) && !isNamedBy(settings, entries, volume),
  );
  const paired = await identifyVolumes(api, server, entries, data, context);
  const unserved = (): Entry[] => entries.filter((entry) => isNewData(entry) && !paired.has(entry));
  const spare = (): Volume[] => data.filter((volume) => ![...paired.values()].includes(volume));
  for (const rule of rulesFor(server, entries))
    for (const entry of unserved()) {
      const volume = rule(entry, unserved(), spare());
      if (volume) paired.set(entry, volume);
    }
  return { paired, unserved: unserved(), spare: spare() };
}

/** The unserved entries that need a volume. Each of the others may well be served by a spare one of its size. */
export function lackingEntries({ unserved, spare }: Match): Entry[] {
  const unknown = spare.filter((volume) => !isLabelled(volume));
  return unserved.filter((entry) => {
    const index = unknown.findIndex((volume) => hasSizeOf(entry, volume));
    if (index >= 0) unknown.splice(index, 1);
    return index < 0;
  });
}

/** A spare volume that may hold the data of this entry. */
export function suspectOf(server: Server, entry: Entry, { spare }: Match): Volume | undefined {
  return spare.find((volume) =>
    isLabelled(volume) ? isLabelledFor(volume, server.name) : isMadeFrom(entry, volume, server),
  );
}

/** The metadata that records the match. A spare volume loses its place in the list, which is another's by now. */
export function labelsOf({ paired, spare }: Match, owner: Owner): Map<Volume, Metadata> {
  const labels = new Map<Volume, Metadata>();
  for (const [entry, volume] of paired)
    labels.set(volume, { ...labelFor(volume, entry, owner), ...(!entry.stays && CARRIED) });
  for (const volume of spare)
    if (isLabelledFor(volume, owner.vm)) labels.set(volume, { [LABEL_KEYS.entry]: '' });
  return labels;
}
