import { entriesOf, isMapping, type Data, type Mapping, type Scalar } from '../driver/data.ts';
import { hideSecrets } from '../driver/secret.ts';
import type { Declarations } from '../driver/settings.ts';
import { toData, type MappingNode } from '../yaml/tree.ts';
import { byAlias } from './inventory.ts';
import { replaceKeys } from './merge.ts';
import { providerId } from './providers.ts';
import { isSecret } from './schema-input.ts';
import { vmSettings } from './settings/vm.ts';
import type { Site } from './site.ts';

function secretNames(declarations: Declarations): string[] {
  return Object.entries(declarations).flatMap(([name, schema]) => (isSecret(schema) ? name : []));
}

/** All of it, for `DUMP_SALT_CLOUD_CONFIG`, with the secrets hidden. */
export async function dumpSite(site: Site): Promise<Mapping> {
  const drivers = await Promise.all(
    site.providers.flatMap(({ driver }) => site.drivers.get(driver)?.() ?? []),
  );
  const declared = new Set(
    [vmSettings, ...drivers.flatMap((driver) => [driver.providerSettings, driver.vmSettings])].flatMap(
      secretNames,
    ),
  );
  const shown = (node: MappingNode): Map<Scalar, Data> => {
    const hidden = hideSecrets(toData(node), (name) => declared.has(name));
    return new Map(isMapping(hidden) ? entriesOf(hidden) : []);
  };
  // Nobody has declared which settings of an unknown driver are secret, so none of them is shown.
  const usable = site.providers.filter(({ problems }) => problems.length === 0);
  const profiles = [...site.profiles.values()].flatMap(({ name, body, provider }) =>
    provider && usable.includes(provider)
      ? [[name, shown(body).set('provider', providerId(provider))] as const]
      : [],
  );
  return shown(replaceKeys(site.base, site.typed))
    .set(
      'providers',
      byAlias(usable, ({ body }) => shown(body)),
    )
    .set('profiles', new Map(profiles));
}
