// A plan as people and programs are shown it.
import type { Disks, Drift } from '../driver/contract.ts';
import type { Task } from '../driver/machine.ts';
import { haltsRun, isBuild, type Build, type Change, type Destroy, type Leftovers } from './changes.ts';
import type { Spared } from './destroy.ts';
import type { ListedVm } from './listed-vms.ts';
import { restarts, takesDown } from './roll.ts';

export type PlanAction = 'create' | 'finish' | 'update' | 'replace' | 'keep' | 'destroy' | 'exec' | 'blocked';

export type PlanStep = {
  readonly action: PlanAction;
  readonly name: string;
  /** Its alias. Absent, like `driver`, for a typed name that means no one VM. */
  readonly provider?: string | undefined;
  readonly driver?: string | undefined;
  readonly profile?: string | undefined;
  /** The cloud's id, if the VM exists. */
  readonly id?: string | undefined;
  /** The steps that must have succeeded before this one starts. */
  readonly after: readonly string[];
  /** Why it is blocked, or why it is kept although `--replace` names it. */
  readonly reason?: string | undefined;
  /** For `finish` and `update`: what is to be done. */
  readonly tasks?: readonly Task[] | undefined;
  /** For `finish`: `-a bootstrap` asks for it, and the VM need not be unfinished. */
  readonly again?: boolean | undefined;
  /** For `update` and `replace`: its place in the roll, from 1, and the drift that it corrects. */
  readonly batch?: number | undefined;
  readonly corrects?: readonly Drift[] | undefined;
  /** For `update`: the VM is stopped and started. */
  readonly restarts?: boolean | undefined;
  /** For `exec`. */
  readonly command?: string | undefined;
  /** The drift that stays. */
  readonly drift?: readonly Drift[] | undefined;
  /** A sentence on how to put the drift right. */
  readonly remedy?: string | undefined;
  /** Its cloud or its master could not be asked, so it may have more drift than is shown. */
  readonly unchecked?: boolean | undefined;
  /** What a run that was cut short has left of a VM of this name, which is gone. It is removed. */
  readonly leftovers?: readonly string[] | undefined;
  /** For `destroy`: the nodes that require it, and stay. */
  readonly requiredBy?: readonly string[] | undefined;
  readonly disks?: Disks | undefined;
};

/** A VM that the map does not name. */
export type UnmappedVm = {
  readonly name: string;
  readonly provider: string;
  readonly driver: string;
  readonly id: string;
};

/** One that `--hard` or `--prune` leaves. */
export type SparedVm = UnmappedVm & { readonly reason: string };

export type Plan = {
  readonly version: 1;
  /** What a step waits for stands before it. */
  readonly steps: readonly PlanStep[];
  readonly totals: Readonly<Record<PlanAction, number>>;
  /** A cloud cannot create one of the VMs, so a run would change nothing at all. */
  readonly halted: boolean;
  /** Where `bootstrap-salt.sh` will come from, if it is needed and is not in the search path. */
  readonly script?: string | undefined;
  /** Only with `--hard` or `--prune`. */
  readonly spared?: readonly SparedVm[] | undefined;
  /** Without those: the VMs that the map made and no longer names. */
  readonly dropped?: readonly UnmappedVm[] | undefined;
};

/** A step that is skipped does not show what it would have done. */
const NOTHING_DONE = {
  drift: undefined,
  remedy: undefined,
  corrects: undefined,
  restarts: undefined,
  batch: undefined,
};

export const REPLACED_EARLIER = 'an earlier run of this command, which did not finish, has replaced it';

export function notAfterError({ removedBy }: Destroy): string {
  return `${removedBy} destroys nothing after an error`;
}

export function hasWork({ totals }: Plan): boolean {
  return totals.create + totals.finish + totals.update + totals.replace + totals.destroy + totals.exec > 0;
}

export function hasDrift({ steps }: Plan): boolean {
  return steps.some(({ drift }) => drift !== undefined);
}

export function describeLeftovers({ keys, parts }: Leftovers): string[] {
  return [...keys.map(({ id }) => `the key of '${id}'`), ...parts];
}

function unlessEmpty<T>(list: readonly T[] | undefined): readonly T[] | undefined {
  return list?.length ? list : undefined;
}

function leftoversOf({
  leftovers,
}: {
  readonly leftovers?: Leftovers | undefined;
}): Pick<PlanStep, 'leftovers'> {
  return leftovers ? { leftovers: unlessEmpty(describeLeftovers(leftovers)) } : {};
}

/** What sets a replacement or an update apart from a create or a finish. */
function rolledStep(change: Build): Partial<PlanStep> {
  const { replaces, update, batch } = change;
  const roll = { batch, corrects: unlessEmpty(change.corrects) };
  if (replaces) return { ...roll, action: 'replace', id: replaces.target.machine.id, disks: replaces.disks };
  return update ? { ...roll, action: 'update', restarts: restarts(change) } : {};
}

function stepOf(change: Change): PlanStep {
  const { name, after } = change;
  if (change.kind === 'tidy') {
    const { alias, driverName } = change.leftovers.provider;
    const leftovers = describeLeftovers(change.leftovers);
    return { action: 'destroy', name, provider: alias, driver: driverName, after, leftovers };
  }
  const action = change.kind;
  if (change.kind === 'destroy' || change.kind === 'exec') {
    const { provider, machine } = change.target;
    const vm = {
      action,
      name,
      provider: provider.alias,
      driver: provider.driverName,
      profile: machine.mark?.profile,
      id: machine.id,
      after,
    };
    if (change.kind === 'exec') return { ...vm, command: change.command };
    return { ...vm, requiredBy: unlessEmpty(change.requiredBy), disks: change.disks, ...leftoversOf(change) };
  }
  const { spec } = change;
  const node = {
    action,
    name,
    provider: spec?.provider.alias,
    driver: spec?.provider.driverName,
    profile: spec?.profile,
  };
  if (change.kind === 'blocked') return { ...node, after, reason: change.reason };
  const step = {
    ...node,
    id: change.existing?.id,
    after,
    drift: unlessEmpty(change.drift),
    remedy: change.remedy,
    unchecked: change.unchecked || undefined,
  };
  if (change.kind === 'keep') return change.isReplaced ? { ...step, reason: REPLACED_EARLIER } : step;
  const tasks = change.kind === 'finish' && { tasks: change.tasks, again: change.again };
  return { ...step, ...leftoversOf(change), ...tasks, ...rolledStep(change) };
}

/** Why a run would skip this change. `blocked` has the names of those before it that are, and `down` the first of them whose VM does not work. */
function reasonToSkip(
  change: Change,
  blocked: ReadonlySet<string>,
  down: string | undefined,
): string | undefined {
  const blocker = change.after.find((name) => blocked.has(name));
  if (change.kind === 'destroy') {
    if (change.removedBy && blocked.size > 0) return notAfterError(change);
    return change.refusal ?? (blocker && `${blocker} requires it, and is not destroyed`);
  }
  if (takesDown(change) && down !== undefined) return `the roll does not start while ${down} is blocked`;
  return isBuild(change) && blocker !== undefined ? `it requires ${blocker}, which is blocked` : undefined;
}

function unmappedVm({ provider, machine }: ListedVm): UnmappedVm {
  return { name: machine.name, provider: provider.alias, driver: provider.driverName, id: machine.id };
}

export function toPublicPlan(
  changes: readonly Change[],
  {
    spared,
    dropped,
  }: {
    readonly spared?: readonly Spared[] | undefined;
    readonly dropped?: readonly ListedVm[] | undefined;
  } = {},
): Plan {
  const totals = { create: 0, finish: 0, update: 0, replace: 0, keep: 0, destroy: 0, exec: 0, blocked: 0 };
  const blocked = new Set<string>();
  const down = changes.find(
    (change) => change.kind === 'blocked' && !change.isRefused && !change.haltsRun,
  )?.name;
  const steps = changes.map((change) => {
    const reason = reasonToSkip(change, blocked, down);
    const step: PlanStep =
      reason === undefined
        ? stepOf(change)
        : { ...stepOf(change), ...NOTHING_DONE, action: 'blocked', reason };
    if (step.action === 'blocked') blocked.add(step.name);
    totals[step.action]++;
    return step;
  });
  return {
    version: 1,
    steps,
    totals,
    halted: changes.some(haltsRun),
    ...(spared && { spared: spared.map((vm) => ({ ...unmappedVm(vm), reason: vm.reason })) }),
    ...(dropped?.length ? { dropped: dropped.map(unmappedVm) } : {}),
  };
}
