import { entriesOf, isMapping, SettingError, type Data } from 'cloudctl/driver';
import * as z from 'zod';
import { createSettings, type VmSettings } from '../settings/vm.ts';
import { MOUNT_FIELDS } from '../settings/volumes.ts';
import { isObject, toObject, type JsonObject } from './json.ts';

/** These keys would make servers that nobody keeps track of, or hide the id of the one that is made. */
const REFUSED = ['name', 'min_count', 'max_count', 'return_reservation_id'];
/** These keys were for salt-cloud's library, and Nova refuses them. */
const DROPPED = ['wait', 'reservation_id'];
/** The schemas of these keys take Salt's mappings, so their values are not turned into JSON. */
const FREE_FORM = new Set(['scheduler_hints', 'block_device_mapping', 'block_device_mapping_v2']);

/** These keys decide which data volumes there are, and what they can be taken for. */
const OF_DISKS: readonly (keyof VmSettings)[] = [
  'volumes',
  'block_device_mapping',
  'block_device_mapping_v2',
  'boot_volume',
  'root_volume',
  'boot_from_volume',
  'volume_size',
];

const schema = z.object(createSettings).partial();

export interface EffectiveSettings {
  readonly settings: VmSettings;
  /** The rest of `extra`, for Nova's request. */
  readonly novaFields: JsonObject;
}

/** Each of these is read from the first of its names that is set. */
const SYNONYMS: Readonly<Record<string, readonly (keyof VmSettings)[]>> = {
  flavor: ['size', 'flavor'],
  key_name: ['ssh_key_name', 'key_name'],
  boot_volume: ['boot_volume', 'root_volume'],
};

/** The name under which the user wrote this setting: its own, a synonym or `extra`. */
export function sourceOf(given: Partial<VmSettings>, setting: string): string {
  const names = SYNONYMS[setting] ?? [];
  if ([setting, ...names].some((name) => Object.hasOwn(createSettings, name) && given.extra?.has(name)))
    return 'extra';
  return names.find((name) => given[name] !== undefined) ?? setting;
}

/**
 * `extra` is free-form, so its values arrive as YAML typed them, and salt-cloud passes them on unchecked.
 * These are the things that one may mean, the likeliest first.
 */
function meaningsOf(value: unknown): unknown[] {
  if (value === null || value === '') return [false, undefined];
  if (typeof value === 'number') return [value, String(value), value !== 0];
  if (isObject(value)) return [value, value['id'] ?? value];
  if (typeof value !== 'string') return [value];
  if (/^\d+$/.test(value)) return [value, Number(value)];
  return /^(?:true|yes|on)$/i.test(value) ? [value, true] : [value];
}

/** The first meaning that the setting takes. Without one, the value stays as it is and is reported. */
function inputFor(key: string, value: unknown): unknown {
  const taken = meaningsOf(value).filter((meaning) => schema.safeParse({ [key]: meaning }).success);
  return taken.length > 0 ? taken[0] : value;
}

function pairsOf({ extra }: Partial<VmSettings>): [string, Data][] {
  return entriesOf(extra ?? {})
    .map(([key, value]): [string, Data] => [String(key), value])
    .filter(([key, value]) => !(key.endsWith('_count') && value === 1) && !DROPPED.includes(key));
}

/** Elsewhere than in a list of disks, these fields would go to Nova, or be lost with the rest of a record. */
function refuseStrayMount(pairs: readonly [string, Data][]): void {
  for (const [key, value] of pairs) {
    const inner =
      isMapping(value) && ['boot_volume', 'root_volume'].includes(key) ? Object.keys(toObject(value)) : [];
    const field = [key, ...inner].find((name) => MOUNT_FIELDS.includes(name));
    if (field !== undefined)
      throw new SettingError(
        'extra',
        `'extra' can set '${field}' only in an entry of volumes or block_device_mapping_v2`,
      );
  }
}

/** A value that fits no form of its setting is wrong in each. The form whose type it has says what is wrong. */
function causesOf(issue: z.core.$ZodIssue): z.core.$ZodIssue[] {
  if (issue.code !== 'invalid_union') return [issue];
  const meant = issue.errors.find((issues) => issues.some(({ path }) => path.length > 0));
  return meant?.flatMap((inner) => causesOf({ ...inner, path: [...issue.path, ...inner.path] })) ?? [issue];
}

/** The settings that these keys of `extra` give. */
function settingsIn(named: readonly [string, Data][]): Partial<VmSettings> {
  const values = {
    ...toObject(new Map(named)),
    ...Object.fromEntries(named.filter(([key]) => FREE_FORM.has(key))),
  };
  const input = Object.fromEntries(Object.entries(values).map(([key, value]) => [key, inputFor(key, value)]));
  const { data, error } = schema.safeParse(input);
  if (!data) {
    const problems = error.issues
      .flatMap(causesOf)
      .map(({ path, message }) => `'extra.${path.join('.')}': ${message}`);
    throw new SettingError('extra', problems.join('; '));
  }
  // The schema fills in defaults, which must not overrule the settings.
  const set = { ...data };
  for (const key of schema.keyof().options) if (!Object.hasOwn(input, key)) delete set[key];
  return set;
}

function bootVolumeIn(given: Partial<VmSettings>, extra: Partial<VmSettings>): string | undefined {
  return extra.boot_volume ?? extra.root_volume ?? given.boot_volume ?? given.root_volume;
}

/** The settings that describe the data volumes, with `extra` applied. It reads no others, which may be wrong. */
export function withDiskExtra(given: Partial<VmSettings>): Partial<VmSettings> {
  const own = Object.fromEntries(OF_DISKS.map((key) => [key, given[key]]));
  const set = settingsIn(pairsOf(given).filter(([key]) => OF_DISKS.some((name) => name === key)));
  return { ...own, ...set, boot_volume: bootVolumeIn(given, set) };
}

/** Applies `extra` to the settings that it names, and picks between synonyms. */
export function withExtra(given: VmSettings): EffectiveSettings {
  const pairs = pairsOf(given);
  const refused = pairs.find(([key]) => REFUSED.includes(key));
  if (refused) throw new SettingError('extra', `'extra' cannot set '${refused[0]}': each name is one server`);
  refuseStrayMount(pairs);

  const named = pairs.filter(([key]) => Object.hasOwn(createSettings, key));
  const set = settingsIn(named);
  const hints = [...(given.scheduler_hints ?? []), ...(set.scheduler_hints ?? [])];
  return {
    settings: {
      ...given,
      flavor: given.size ?? given.flavor,
      key_name: given.ssh_key_name ?? given.key_name,
      ...set,
      boot_volume: bootVolumeIn(given, set),
      meta: { ...given.meta, ...set.meta },
      files: { ...given.files, ...set.files },
      scheduler_hints: new Map(hints),
    },
    novaFields: toObject(new Map(pairs.filter((pair) => !named.includes(pair)))),
  };
}
