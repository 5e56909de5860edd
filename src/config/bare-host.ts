// `-b`: a host that no provider or profile describes.
import type { Arguments } from '../driver/contract.ts';
import { mappingAt, scalarAt, type MappingNode } from '../yaml/tree.ts';
import { wholeFile } from './files.ts';
import { deepMerge } from './merge.ts';
import { providerId, type ProviderBlock } from './providers/providers.ts';
import type { Config } from './config.ts';
import { typedSettings } from './typed-settings.ts';

const FLAG = '--bootstrap';
const PLACE = wholeFile(FLAG);

/** The host is on record as having no profile. */
export const NO_PROFILE = '';

/** The site with a saltify provider and a profile that set nothing. The provider comes last, so that it does not claim another provider's hosts. */
export function withBareProfile(config: Config): Config {
  const empty = { place: PLACE, body: mappingAt(PLACE), problems: [] };
  const provider: ProviderBlock = { ...empty, alias: 'bootstrap', driver: 'saltify' };
  return {
    ...config,
    providers: [...config.providers.filter((other) => providerId(other) !== providerId(provider)), provider],
    profiles: new Map(config.profiles).set(NO_PROFILE, { ...empty, name: NO_PROFILE, provider }),
  };
}

/** The host's address and the typed `key=value` pairs, as the settings of a map node. */
export function settingsOfHost(host: string, pairs: Arguments, config: Config): MappingNode {
  const address = mappingAt(PLACE, [{ key: scalarAt(PLACE, 'ssh_host'), value: scalarAt(PLACE, host) }]);
  return deepMerge(address, typedSettings(FLAG, pairs, {}, config));
}
