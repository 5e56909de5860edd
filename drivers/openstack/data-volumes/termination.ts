import type { Context } from 'cloudctl/driver';
import type { Api } from '../api/api.ts';
import { NEWEST_MICROVERSION } from '../api/endpoints.ts';
import { VOLUMES, type Server } from '../api/resources.ts';
import type { Services } from '../services.ts';
import type { VmSettings } from '../settings/vm.ts';
import { entriesIn } from './entries.ts';
import { entryOfLabel, isCarried, isLabelledFor } from './label.ts';

// Whether Nova deletes a volume with its server, for a volume that is older than the server.

export async function canChangeTermination(api: Api, context: Context): Promise<boolean> {
  return (await api.microversion(context)) >= NEWEST_MICROVERSION;
}

/** The volumes that the settings want deleted with the server, and that were attached without that in case the build failed. */
export async function volumesToTerminate(
  { api, lookups }: Services,
  server: Server,
  settings: VmSettings,
  context: Context,
): Promise<string[]> {
  if (!(await canChangeTermination(api, context))) return [];
  const entries = entriesIn(settings);
  const passing = entries.filter(({ stays }) => !stays);
  const { boot_volume: boot, terminate_volume: terminates } = settings;
  const bootId = boot !== undefined && terminates ? (await lookups.volume.get(context, boot)).id : undefined;
  const isWanted = async (id: string): Promise<boolean> => {
    if (id === bootId || passing.some(({ sourceId }) => sourceId === id)) return true;
    const volume = passing.some(({ isNew }) => isNew) ? await api.get(VOLUMES, id, context) : undefined;
    if (!volume || !isCarried(volume) || !isLabelledFor(volume, server.name)) return false;
    return entryOfLabel(volume, entries)?.stays === false;
  };
  const ids: string[] = [];
  for (const { id, delete_on_termination: deletes } of server['os-extended-volumes:volumes_attached'])
    if (!deletes && (await isWanted(id))) ids.push(id);
  return ids;
}
