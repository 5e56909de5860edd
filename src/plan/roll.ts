// A roll updates or replaces VMs in batches, so that only so many are down at once.
import type { Machine } from '../driver/machine.ts';
import { groupBy } from '../support/data.ts';
import type { NodeChange } from './apply.ts';
import { countOf, type BatchSize } from './batch-size.ts';
import { isBuild, refusedNode, type Build, type Change } from './changes.ts';
import { isUpdating } from './tasks.ts';

export function isDown({ mark, halfMade }: Machine): boolean {
  return halfMade === true || mark?.unfinished === true || mark?.destroying === true;
}

export function isRolled(change: Change): change is Build {
  return isBuild(change) && (change.replaces ?? change.update) !== undefined;
}

/** Whether the roll changes a VM that works. That waits until all other nodes are up. */
export function takesDown(change: Change): change is Build {
  const machine = isRolled(change) && (change.replaces?.target.machine ?? change.existing);
  return machine ? !isDown(machine) : false;
}

/** Whether an update stops the VM and starts it again, or starts one that its earlier try has stopped. */
export function restarts({ existing, corrects = [] }: Build): boolean {
  if (existing?.power === 'stopped') return isUpdating(existing.mark);
  return corrects.some(({ fix }) => fix === 'restart');
}

/** A VM is not changed if one that it requires is refused its own change. */
function withRefusals(changes: readonly NodeChange[]): NodeChange[] {
  const refused = new Set<string>();
  return changes.map((change) => {
    const blocker = change.after.find((name) => refused.has(name));
    const result =
      blocker !== undefined && takesDown(change)
        ? refusedNode(change.spec, `it requires ${blocker}, which is blocked`)
        : change;
    if (result.kind === 'blocked' && result.isRefused) refused.add(result.name);
    return result;
  });
}

/** A batch never holds a VM beside one that it requires. */
function batchesOf(members: readonly Build[], count: number): Build[][] {
  const levels = [...groupBy(members, ({ level = 0 }) => level)].toSorted(([a], [b]) => a - b);
  return levels
    .flatMap(([, level]) => [...groupBy(level.entries(), ([index]) => Math.floor(index / count)).values()])
    .map((batch) => batch.map(([, member]) => member));
}

/** The same changes, with each batch waiting for the one before it. VMs that are down already go first, and those that work go last. */
export function inBatches(given: readonly NodeChange[], size: BatchSize): NodeChange[] {
  const changes = withRefusals(given);
  const members = changes.filter(isRolled);
  if (members.length === 0) return changes;
  const working = members.filter(takesDown);
  const down = members.filter((member): boolean => !takesDown(member));
  const count = countOf(size, members.length);
  const batches = [...batchesOf(down, count), ...batchesOf(working, count)];
  const numbered = new Map<NodeChange, Build>();
  const later = new Set(working.map(({ name }) => name));
  const earlierOf = ({ after }: NodeChange): string[] => after.filter((name) => !later.has(name));
  for (const [index, batch] of batches.entries()) {
    const previous = batches[index - 1]?.map(({ name }) => name) ?? [];
    for (const member of batch)
      numbered.set(member, {
        ...member,
        batch: index + 1,
        after: [...new Set([...earlierOf(member), ...previous])],
      });
  }
  const first = changes
    .filter((change) => !later.has(change.name))
    .map((change) => numbered.get(change) ?? { ...change, after: earlierOf(change) });
  return [...first, ...[...numbered.values()].filter(({ name }) => later.has(name))];
}
