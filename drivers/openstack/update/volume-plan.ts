import type { NamedResource, Volume } from '../api/resources.ts';
import { blameSetting } from '../create/spec.ts';
import { bootEntryIn, entriesIn, unattachedEntries, type Entry } from '../data-volumes/entries.ts';
import { attachedVolumes } from '../data-volumes/identify.ts';
import { findKeptVolumes } from '../data-volumes/kept.ts';
import { withMetadata, type Owner } from '../data-volumes/label.ts';
import { labelsOf, lackingEntries, matchVolumes, suspectOf } from '../data-volumes/match.ts';
import { canChangeTermination } from '../data-volumes/termination.ts';
import { isNamed, type Comparison } from '../drift/comparison.ts';
import { BadName } from '../lookups.ts';
import type { Metadata } from '../marks.ts';
import { attachmentsOf, isRootOf } from '../volumes.ts';

// What an update does to a server's volumes. This only reads.

export interface VolumePlan {
  readonly labels: ReadonlyMap<Volume, Metadata>;
  /** The new size of each volume that is too small, in GB. */
  readonly grown: ReadonlyMap<Volume, number>;
  /** The entries that need a volume, each with the one that was kept for it, if any. */
  readonly added: ReadonlyMap<Entry, Volume | undefined>;
  /** The volumes that the settings name, and that are not attached. */
  readonly named: readonly { readonly volume: NamedResource; readonly entry?: Entry }[];
  /** The boot volume, if `terminate_volume` has to be changed for it. */
  readonly reflagged: Volume | undefined;
}

async function namedVolumes(
  { lookups, settings, context }: Comparison,
  attached: readonly Volume[],
): Promise<VolumePlan['named']> {
  const wanted = settings.volumes.map(({ volume }) => volume);
  const lacking = wanted.filter((each) => !attached.some(({ id, name }) => isNamed([name || id, id], each)));
  // As for drift, a name that no longer exists may be the old name of a volume that the server has.
  const mayBeRenamed = attached.length - (wanted.length - lacking.length) >= lacking.length;
  const listed = lacking.map(async (name) => {
    const lookup = lookups.volume.get(context, name).catch((error: unknown) => {
      if (!mayBeRenamed || !(error instanceof BadName) || !error.message.startsWith('there is no'))
        throw error;
    });
    const volume = await blameSetting('volumes', lookup);
    return volume ? [{ volume }] : [];
  });
  const mapped = unattachedEntries(entriesIn(settings), attached)
    .filter(({ isData }) => isData)
    .map(async (entry) => [
      {
        entry,
        volume: await blameSetting(
          'block_device_mapping_v2',
          lookups.volume.get(context, entry.sourceId ?? ''),
        ),
      },
    ]);
  return (await Promise.all([...listed, ...mapped])).flat();
}

async function isToBeReflagged(
  { api, server, settings, context }: Comparison,
  root: Volume,
): Promise<boolean> {
  if (!settings.boot_from_volume && settings.boot_volume === undefined) return false;
  const deletes = attachmentsOf(server).find(({ id }) => id === root.id)?.delete_on_termination;
  return deletes !== settings.terminate_volume && canChangeTermination(api, context);
}

export async function planVolumes(comparison: Comparison, owner: Owner): Promise<VolumePlan> {
  const { api, server, settings, context } = comparison;
  const attached = await attachedVolumes(api, server, context);
  const match = await matchVolumes(api, server, settings, attached, context);
  const labels = labelsOf(match, owner);
  const root = attached.find((volume) => isRootOf(server, volume));
  const makesRoot = settings.boot_from_volume && settings.boot_volume === undefined;
  const sizes = new Map(Array.from(match.paired, ([{ size }, volume]) => [volume, size]));
  if (root) sizes.set(root, makesRoot ? settings.volume_size : bootEntryIn(entriesIn(settings))?.size);
  const grown = new Map<Volume, number>();
  for (const [volume, size = 0] of sizes) if (size > (volume.size ?? size)) grown.set(volume, size);

  const lacking = lackingEntries(match).filter((entry) => !suspectOf(server, entry, match));
  const foreseen = Array.from(labels, ([volume, label]): Volume => {
    const size = grown.get(volume);
    return { ...withMetadata(volume, label), ...(size !== undefined && { size }) };
  });
  const kept =
    lacking.length > 0
      ? await findKeptVolumes(comparison, server.name, settings, context, foreseen)
      : undefined;
  return {
    labels,
    grown,
    added: new Map(lacking.map((entry) => [entry, kept?.get(entry.position)])),
    named: await namedVolumes(
      comparison,
      attached.filter((volume) => volume !== root),
    ),
    reflagged: root && (await isToBeReflagged(comparison, root)) ? root : undefined,
  };
}
