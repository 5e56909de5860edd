import type { Context } from 'cloudctl/driver';
import * as z from 'zod';
import type { Api } from '../api/api.ts';
import { SKEW_MS, timeOf, VOLUMES, type Server, type Volume } from '../api/resources.ts';
import { isHalfMade } from '../marks.ts';
import { areTwins, isNewData, type Entry } from './entries.ts';
import { entryOfLabel, hasMountOf, isLabelled, isLabelledFor } from './label.ts';
import { blankVolumeName } from './nova-names.ts';

// Tells which of a server's volumes Nova made for which entry. Neither their order nor their device names show that.

const attachmentList = z.object({
  volumeAttachments: z.array(z.object({ volumeId: z.string(), tag: z.string().nullish() })),
});

export async function attachedVolumes(api: Api, server: Server, context: Context): Promise<Volume[]> {
  const volumes: Volume[] = [];
  for (const { id } of server['os-extended-volumes:volumes_attached']) {
    const volume = await api.get(VOLUMES, id, context);
    if (volume) volumes.push(volume);
  }
  return volumes;
}

async function tagsByVolume(api: Api, { id }: Server, context: Context): Promise<Map<string, unknown>> {
  const path = `servers/${encodeURIComponent(id)}/os-volume_attachments`;
  const { volumeAttachments } = await api.fetch('compute', path, attachmentList, context);
  return new Map(volumeAttachments.map(({ volumeId, tag }) => [volumeId, tag]));
}

export function hasSizeOf({ size }: Entry, volume: Volume): boolean {
  return size === undefined || size === volume.size;
}

/** Whether Nova made the volume for this server from the entry's source. */
export function isMadeFrom(entry: Entry, volume: Volume, server: Server): boolean {
  if (entry.source === 'blank') return volume.name === blankVolumeName(server.id);
  // A volume from a snapshot inherits the image of the snapshot's volume.
  const sourceId = volume.snapshot_id || volume.volume_image_metadata?.image_id;
  const isOlder = timeOf(volume.created_at) < timeOf(server.created) - SKEW_MS;
  return sourceId === entry.sourceId && volume.name === '' && !isOlder;
}

/** Pairs entries with volumes that have no label yet. Twins are paired only while the server has not been used. */
function pairUnlabelled(
  server: Server,
  entries: readonly Entry[],
  volumes: readonly Volume[],
  tags: ReadonlyMap<string, unknown>,
): [Entry, Volume][] {
  return entries.flatMap((entry): [Entry, Volume][] => {
    const fitting = volumes.filter(
      (volume) =>
        hasSizeOf(entry, volume) &&
        isMadeFrom(entry, volume, server) &&
        (entry.tag === undefined || tags.get(volume.id) === entry.tag),
    );
    const twins = entries.filter((other) => areTwins(entry, other) && other.tag === entry.tag);
    const volume = fitting[twins.indexOf(entry)];
    const isCertain = fitting.length === twins.length && (twins.length === 1 || isHalfMade(server));
    return volume && isCertain ? [[entry, volume]] : [];
  });
}

/** The attached volume of each entry for a new data volume. An entry is left out if there is any doubt. */
export async function identifyVolumes(
  api: Api,
  server: Server,
  entries: readonly Entry[],
  attached: readonly Volume[],
  context: Context,
): Promise<Map<Entry, Volume>> {
  const labelled = attached.filter((volume) => isLabelledFor(volume, server.name));
  const found = new Map<Entry, Volume>();
  const open: Entry[] = [];
  for (const entry of entries.filter(isNewData)) {
    const [volume, ...others] = labelled.filter((each) => entryOfLabel(each, entries) === entry);
    if (!volume) open.push(entry);
    // A place in the list is not enough, since another entry may have been put there.
    else if (others.length === 0 && (hasMountOf(entry, volume) || hasSizeOf(entry, volume)))
      found.set(entry, volume);
  }
  const needsTags = open.some(({ tag }) => tag !== undefined);
  const tags = needsTags ? await tagsByVolume(api, server, context) : new Map<string, unknown>();
  const unlabelled = attached.filter((volume) => !isLabelled(volume));
  return new Map([...found, ...pairUnlabelled(server, open, unlabelled, tags)]);
}
