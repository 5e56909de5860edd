import type { Context } from 'cloudctl/driver';
import type { Server, Volume } from '../api/resources.ts';
import { withDiskExtra } from '../create/extra.ts';
import { describeEntry, entriesIn } from '../data-volumes/entries.ts';
import { attachedVolumes } from '../data-volumes/identify.ts';
import { isNamedBy } from '../data-volumes/kept.ts';
import { labelCommand } from '../data-volumes/label.ts';
import { labelsOf, matchVolumes, type Match } from '../data-volumes/match.ts';
import { canChangeTermination } from '../data-volumes/termination.ts';
import { markOf, type Metadata } from '../marks.ts';
import type { Services } from '../services.ts';
import type { VmSettings } from '../settings/vm.ts';
import { attachmentsOf, fatesOfVolumes, isRootOf, type VolumeFates } from '../volumes.ts';

// What becomes of the volumes of a server that is replaced. This only reads.

export interface Handover {
  readonly fates: VolumeFates;
  /** The ids of the volumes that stay only if Nova is first told not to delete them. */
  readonly rescued: readonly string[];
  readonly volumes: readonly Volume[];
  /** What to write on volumes, so that the next create finds them. */
  readonly labels: ReadonlyMap<Volume, Metadata>;
  readonly refusal: string | undefined;
}

function whyNotMatched({ name }: Server, { unserved: [entry], spare: [volume] }: Match): string | undefined {
  if (!entry || !volume) return undefined;
  return `${describeEntry(entry)} would get a new volume, while volume ${volume.id} fits no entry. If that is its volume, run ${labelCommand(name, entry)} with its id. If not, detach it first`;
}

async function whyNotReplaced(
  { api }: Services,
  server: Server,
  settings: Partial<VmSettings>,
  [doomed]: readonly string[],
  context: Context,
): Promise<string | undefined> {
  if (settings.instance_id !== undefined)
    return "'instance_id' names this very server, so no other can take its place";
  if (server.locked) return 'it is locked';
  if (doomed === undefined || (await canChangeTermination(api, context))) return undefined;
  return `Nova would delete volume ${doomed} with it, and changing that needs microversion 2.85; detach the volume first`;
}

export async function planHandover(
  services: Services,
  server: Server,
  given: Partial<VmSettings>,
  context: Context,
): Promise<Handover> {
  const { api } = services;
  const settings = withDiskExtra(given);
  const entries = entriesIn(settings);
  const { terminated: flagged, unused } = await fatesOfVolumes(services, server, context);
  const volumes = (await attachedVolumes(api, server, context)).filter(({ id }) => !unused.includes(id));
  const match = await matchVolumes(api, server, settings, volumes, context);
  const named = volumes.filter((volume) => isNamedBy(settings, entries, volume));
  const reattached = [...named, ...match.paired.values()].map(({ id }) => id);
  const root = volumes.find((volume) => isRootOf(server, volume) && !named.includes(volume));
  const terminated = flagged.filter((id) => id === root?.id);
  const staying = attachmentsOf(server).filter(({ id }) => ![...terminated, ...unused].includes(id));
  // The oldest microversions do not show the flag.
  const rescued = staying.filter((each) => each.delete_on_termination !== false).map(({ id }) => id);
  const kept = staying.map(({ id }) => id).filter((id) => !reattached.includes(id));
  const labels = labelsOf(match, { vm: server.name, site: markOf(server)?.site });
  const refusal =
    (await whyNotReplaced(services, server, given, rescued, context)) ?? whyNotMatched(server, match);
  return { fates: { terminated, unused, kept, reattached }, rescued, volumes, labels, refusal };
}
