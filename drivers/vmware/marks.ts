import { markDetails, type Mark } from 'cloudctl/driver';
import * as z from 'zod';
import { typed, type Struct } from './soap/request.ts';

/** The advanced option that holds the mark, as JSON. A guest cannot read it. */
export const MARK_KEY = 'cloudctl.mark';

/** The note of an empty VM until it has become a template. A template's options cannot be changed, but its note can. */
export const TEMPLATE_NOTE = 'cloudctl has not finished making this template';

const MARK_VERSION = 2;

/** A data disk that outlives its VM. `label` is that of its entry. */
const keptDisk = z.object({ label: z.string(), file: z.string(), kilobytes: z.number() });

const stored = z.object({
  /** Version 2 only added fields. */
  version: z.literal([1, MARK_VERSION]),
  /** The UUID of the VM that it is for. A copy gets the option too, but other UUIDs. */
  vm: z.string(),
  profile: z.string(),
  minion: z.string().optional(),
  key: z.string().optional(),
  /** While it is bootstrapped again: the keys that it may hold in place of `key`. */
  earlierKeys: z.array(z.string()).optional(),
  site: z.string().optional(),
  master: z.string().optional(),
  hasOwnSettings: z.boolean().optional(),
  unfinished: z.boolean(),
  details: markDetails.optional(),
  /** The create has not got to its end. A template never has this. */
  making: z.boolean().optional(),
  /** What it is a clone of. */
  source: z.object({ ref: z.string(), name: z.string() }).optional(),
  /** The position of each disk that it was made with, such as `scsi0:1`, by its label in the source or the settings. */
  disks: z.record(z.string(), z.string()).optional(),
  /** The labels in `disks` that came from its source. Without this, only its system disk is known to have. */
  sourceDisks: z.array(z.string()).optional(),
  /** Kept disks that its create has yet to attach. */
  owed: z.array(keptDisk).optional(),
  /** Disks that a replacement has detached, and that may have yet to be moved to their `file`. */
  leaving: z.array(keptDisk.extend({ from: z.string() })).optional(),
  /** The VM has no mark of the core's. This record only holds `leaving`. */
  isOnlyForDisks: z.boolean().optional(),
  /** The part of its notes that cloudctl wrote. */
  annotation: z.string().optional(),
  /** The folder that it was made in. It stays its map node's VM if someone moves it. */
  folder: z.string(),
  /** It was made as a template, and not converted since. */
  template: z.boolean().optional(),
  /** What its guest must report before it is logged in to. */
  awaits: z
    .object({
      customization: z.boolean(),
      hostName: z.string().optional(),
      ips: z.array(z.string()),
      /** The addresses of its running source, which a clone reports at first. */
      notIps: z.array(z.string()),
    })
    .optional(),
});

export type KeptDisk = z.output<typeof keptDisk>;
export type StoredMark = z.output<typeof stored>;
export type ExpectedGuest = NonNullable<StoredMark['awaits']>;

export function readMark(
  text: string | undefined,
  uuids: readonly (string | undefined)[],
): StoredMark | undefined {
  if (text === undefined) return undefined;
  try {
    const mark = stored.parse(JSON.parse(text));
    return uuids.some((uuid) => uuid?.toLowerCase() === mark.vm) ? mark : undefined;
  } catch {
    return undefined;
  }
}

export function markOption(mark: StoredMark): Struct {
  return { key: MARK_KEY, value: typed('xsd:string', JSON.stringify(mark)) };
}

export function coreMark(mark: StoredMark): Mark {
  const { profile, minion, key, earlierKeys = [], site, master, hasOwnSettings, unfinished } = mark;
  const keys = key === undefined ? undefined : [key, ...earlierKeys];
  return { ...mark.details, profile, minionId: minion, keys, site, master, hasOwnSettings, unfinished };
}

/** The part of a stored mark that holds the core's. */
export function storedPart(mark: Mark): Omit<StoredMark, 'vm' | 'folder'> {
  const { profile, minionId: minion, site, master, hasOwnSettings, unfinished } = mark;
  const [key, ...earlier] = mark.keys ?? [];
  const earlierKeys = earlier.length > 0 ? earlier : undefined;
  const details = markDetails.parse(mark);
  return {
    version: MARK_VERSION,
    profile,
    minion,
    key,
    earlierKeys,
    site,
    master,
    hasOwnSettings,
    unfinished,
    details,
    isOnlyForDisks: undefined,
  };
}
