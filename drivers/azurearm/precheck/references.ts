import { NETWORK_API } from '../api/rest.ts';
import { GALLERIES_API } from '../create/images.ts';
import type { Survey } from '../create/survey.ts';

const IDENTITIES_API = '2023-01-31';
const DISKS_API = '2025-01-02';

export interface Reference {
  readonly setting: string;
  readonly what: string;
  readonly id: string;
  readonly apiVersion: string;
}

function referencesTo(
  what: string,
  setting: string,
  apiVersion: string,
  ids: readonly (string | undefined)[],
): Reference[] {
  return ids.flatMap((id) => (id === undefined ? [] : { setting, what, id, apiVersion }));
}

/** The ids that a create passes on to Azure without reading what they name. */
export function referencesOf({ vm: { settings }, image, nics, dataDisks }: Survey): Reference[] {
  const versions = [image?.reference.id].filter((id) => /\/versions\/[^/]+$/i.test(id ?? ''));
  const encryptionSets = dataDisks.map(({ managedDisk }) => managedDisk?.diskEncryptionSet?.id);
  return [
    ...referencesTo('image version', 'image', GALLERIES_API, versions),
    ...referencesTo(
      'identity',
      'user_assigned_identities',
      IDENTITIES_API,
      settings.user_assigned_identities,
    ),
    ...referencesTo('disk encryption set', 'volumes', DISKS_API, encryptionSets),
    ...nics.flatMap(({ settings: { load_balancer_backend_address_pools: pools } }, index) =>
      referencesTo(
        'backend pool',
        index === 0 ? 'load_balancer_backend_address_pools' : 'additional_interfaces',
        NETWORK_API,
        Array.isArray(pools) ? pools.map(({ id }) => id) : [],
      ),
    ),
  ];
}
