// Which VMs `--replace` takes, and the change for each.
import type { VmSpec } from '../config/spec.ts';
import { changeToCreate, type Facts, type NodeChange } from './apply.ts';
import { blockedNode, isBuild, refusedNode, type Destroy } from './changes.ts';
import { instanceOf } from './listed-vms.ts';
import { isDown } from './roll.ts';

function instanceIn({ spec, existing }: NodeChange): string | undefined {
  return spec && existing && instanceOf(spec.provider, existing.id);
}

/** A VM whose destroy has begun may be past comparing with its settings. */
function needsNewVm({ existing, drift = [] }: NodeChange): boolean {
  return existing?.mark?.destroying === true || drift.some(({ fix }) => fix === 'replace');
}

/** Whether the roll that began with these VMs has work left: one of them still exists, or a node is not up again. */
export function isUnfinishedRoll(nodes: readonly NodeChange[], begunWith: ReadonlySet<string>): boolean {
  return nodes.some((node) => node.kind !== 'keep' || begunWith.has(instanceIn(node) ?? ''));
}

/** `named` is `all` for a new roll of named nodes, and the VMs that it began with for one that is taken up again. */
export function isToBeReplaced(node: NodeChange, named: 'all' | ReadonlySet<string> | undefined): boolean {
  const instance = instanceIn(node);
  return instance !== undefined && (named === 'all' || named?.has(instance) === true || needsNewVm(node));
}

export function whyNotReplaced(spec: VmSpec, master: VmSpec | undefined): string | undefined {
  const { driver, driverName } = spec.provider;
  if (driver.existingHosts)
    return `cloudctl cannot make a new ${driverName} host; -a bootstrap installs its minion again`;
  if (!driver.replaces)
    return `${driverName} cannot keep a VM's data disks for a new one, so it replaces nothing`;
  return spec === master ? "it is the master of its map, and its minions' keys would go with it" : undefined;
}

/** The facts about a node's keys, as they will be once its VM's own are removed. */
function afterDestroy({ minion: { id } }: VmSpec, { key: claim, target }: Destroy, facts: Facts): Facts {
  const accepted = facts.acceptedKeys.get(id);
  const goesWithIt = claim.kind === 'held' && claim.rivals.length === 0 && claim.key.id === id;
  const ownKeys = target.machine.mark?.keys ?? [];
  const unaccepted = facts.unacceptedKeys
    .get(id)
    ?.filter(({ fingerprint }) => !ownKeys.includes(fingerprint));
  return {
    ...facts,
    acceptedKeys: new Map(accepted === undefined || goesWithIt ? [] : [[id, accepted]]),
    unacceptedKeys: new Map([[id, unaccepted ?? []]]),
  };
}

export function changeToReplace({ drift }: NodeChange, spec: VmSpec, old: Destroy, facts: Facts): NodeChange {
  const refuse = isDown(old.target.machine) ? blockedNode : refusedNode;
  if (old.refusal !== undefined) return refuse(spec, old.refusal);
  const create = changeToCreate(spec, afterDestroy(spec, old, facts));
  if (create.kind === 'blocked') return refuse(spec, create.reason);
  return isBuild(create) ? { ...create, replaces: old, mustBeNew: true, corrects: drift } : create;
}
