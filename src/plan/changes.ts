// A plan is a list of changes. It is what `--plan` shows, and what a run carries out.
import type { ProviderSpec, VmSpec } from '../config/spec.ts';
import type { Disks, Drift } from '../driver/contract.ts';
import type { Machine, Mark, Task } from '../driver/machine.ts';
import type { AcceptedKey, KeyClaim } from './ownership.ts';
import type { Target } from './targets.ts';
import { isFirstJob } from './tasks.ts';

interface Common {
  readonly name: string;
  /** The names of the changes that must have succeeded first. They stand before it in the list. */
  readonly after: readonly string[];
}

/** What a run that was cut short has left of a VM that does not exist. */
export interface Leftovers {
  readonly provider: ProviderSpec;
  readonly keys: readonly AcceptedKey[];
  /** For the driver's `removeParts`. */
  readonly parts: readonly string[];
  /** The instances whose notes told of these. */
  readonly notes: readonly string[];
}

/** How a VM differs from its settings, and what to do about it. */
interface Differences {
  readonly drift?: readonly Drift[] | undefined;
  readonly remedy?: string | undefined;
  /** Its cloud or its master could not be asked, so it may have more drift than is shown. */
  readonly unchecked?: boolean | undefined;
}

/** What an update takes beyond its tasks. */
export interface Update {
  /** Its driver has something to correct, or may have been cut short. */
  readonly inCloud: boolean;
  /** It was named, so its mark is to say that it is this map's. */
  readonly joinsMap: boolean;
}

/** Makes a VM, or does what is left to do on one that exists. */
export interface Build extends Common, Differences {
  readonly kind: 'create' | 'finish';
  readonly spec: VmSpec;
  /** The VM to finish. */
  readonly existing: Machine | undefined;
  /** What to do once it exists. */
  readonly tasks: readonly Task[];
  /** The mark that those tasks go by, if `existing` has been read since. */
  readonly plannedMark?: Mark;
  /** They were asked for with `-a bootstrap`, whatever its mark says. */
  readonly again?: boolean;
  /** Of an earlier VM of its name. They are removed first. */
  readonly leftovers?: Leftovers | undefined;
  /** How many nodes deep its `requires` go, counting those that exist. */
  readonly level?: number;
  /** It is an error if its cloud turns out to have it, finished. */
  readonly mustBeNew?: boolean;
  /** Only its create has to be completed, and its mark stays as it is. */
  readonly createOnly?: boolean;
  /** Have the script replace whatever configuration and key the host has. */
  readonly force: boolean;
  /** An accepted key of this minion id may be replaced. */
  readonly replaceKey: boolean;
  /** The fingerprint of that key. */
  readonly accepted?: string | undefined;
  /** Its settings are only a guess at those that it was made with, so the host must be asked whether any would be lost. */
  readonly checksHostSettings?: boolean;
  /** For a create: the VM that is destroyed to make way for it. */
  readonly replaces?: Destroy | undefined;
  /** For a finish whose tasks are those of an update. */
  readonly update?: Update | undefined;
  /** The drift that an update or a replacement corrects. The rest is in `drift`. */
  readonly corrects?: readonly Drift[] | undefined;
  /** Its place in a roll, from 1. */
  readonly batch?: number | undefined;
}

export interface Keep extends Common, Differences {
  readonly kind: 'keep';
  readonly spec: VmSpec;
  /** Absent for an existing host that is known only by its accepted key. */
  readonly existing?: Machine | undefined;
  /** It is named in a roll that was cut short, and that roll has replaced it. */
  readonly isReplaced?: boolean;
}

export type Removal = '--hard' | '--prune';

export interface Destroy extends Common {
  readonly kind: 'destroy';
  readonly target: Target;
  readonly key: KeyClaim;
  /** Of an earlier VM of its name. They are removed afterwards. */
  readonly leftovers?: Leftovers | undefined;
  /** It holds its own key, and cannot be asked to remove that once it is shut down. */
  readonly keyGoesFirst?: boolean;
  /** Its map does not name it. It waits for all other kinds of change, and happens only if they all succeed. */
  readonly removedBy?: Removal;
  /** The nodes of its map that require it, and are not destroyed. */
  readonly requiredBy?: readonly string[];
  /** Present if somebody is to see the plan, and its driver can tell. */
  readonly disks?: Disks | undefined;
  /** Why it will not be destroyed: it is protected, or its driver says so with the disks. */
  readonly refusal?: string | undefined;
  /** A new VM takes its place, its data disks and its public address. */
  readonly isReplaced?: boolean;
}

/** Runs a command on a VM. */
export interface Exec extends Common {
  readonly kind: 'exec';
  readonly target: Target;
  readonly command: string;
}

/** Removes what is left of a VM that is gone. */
export interface Tidy extends Common {
  readonly kind: 'tidy';
  readonly leftovers: Leftovers;
}

export interface Blocked extends Common, Differences {
  readonly kind: 'blocked';
  readonly reason: string;
  /** Absent for a typed name that means no one VM. */
  readonly spec?: VmSpec | undefined;
  /** Its cloud cannot do this, and so the run changes nothing at all. */
  readonly haltsRun?: 'create' | 'update';
  /** Its VM, if an update or a replacement could mend that. */
  readonly existing?: Machine | undefined;
  /** Its VM works, and only the update or the replacement is refused. A roll goes on without it. */
  readonly isRefused?: boolean;
}

export type Change = Build | Keep | Destroy | Tidy | Exec | Blocked;

export function isBuild(change: Change): change is Build {
  return change.kind === 'create' || change.kind === 'finish';
}

export function hasOnlyJobs({ kind, tasks }: Build): boolean {
  return kind === 'finish' && tasks.length > 0 && tasks.every(isFirstJob);
}

export function haltsRun(change: Change): change is Blocked {
  return change.kind === 'blocked' && change.haltsRun !== undefined;
}

export function alreadyExists(name: string, provider: string): string {
  return `${name} already exists under ${provider}`;
}

export function blockedNode(spec: VmSpec, reason: string): Blocked {
  return { kind: 'blocked', name: spec.name, after: [], spec, reason };
}

export const NOT_COMPARED = 'it could not be compared with its settings; a warning says why';

export function refusedNode(spec: VmSpec, reason: string): Blocked {
  return { ...blockedNode(spec, reason), isRefused: true };
}

export function tidying(leftovers: Iterable<readonly [string, Leftovers]>): Tidy[] {
  return Array.from(leftovers, ([name, left]) => ({ kind: 'tidy', name, after: [], leftovers: left }));
}

/** For typed names that cannot be acted on, each with the reason. */
export function blockedNames(reasons: ReadonlyMap<string, string>): Blocked[] {
  return Array.from(reasons, ([name, reason]) => ({ kind: 'blocked', name, after: [], reason }));
}
