// `--update` and `--replace`
import type { VmSpec } from '../config/spec.ts';
import { withDisks } from '../discover/disks.ts';
import { gatherEvidence } from '../discover/evidence.ts';
import { withProtection } from '../discover/protection.ts';
import type { Listing } from '../discover/providers.ts';
import type { Selection } from '../discover/selection.ts';
import { changesToApply, type Facts, type NodeChange } from '../plan/apply.ts';
import type { BatchSize } from '../plan/batch-size.ts';
import { NOT_COMPARED, refusedNode } from '../plan/changes.ts';
import { destroying } from '../plan/destroy.ts';
import { instanceOf } from '../plan/listed-vms.ts';
import { changeToReplace, isToBeReplaced, isUnfinishedRoll, whyNotReplaced } from '../plan/replace.ts';
import { isUpdating } from '../plan/tasks.ts';
import { changeToUpdate, lacksMinionRecord } from '../plan/update.ts';
import type { RollNote } from '../salt/keys/roll-notes.ts';
import type { KeyStore } from '../salt/keys/store.ts';
import { shortDigest } from '../support/fingerprint.ts';
import { few } from '../support/text.ts';
import type { Run } from './run.ts';

export interface RollRequest {
  readonly update?: boolean | undefined;
  readonly replace?: boolean | undefined;
  readonly batch?: BatchSize | undefined;
  /** The nodes were named, and are not simply all those of the map. */
  readonly areNamed: boolean;
  readonly mapId: string | undefined;
}

/** What the plan has learnt so far. */
interface Known {
  readonly selection: Selection;
  readonly listing: Listing;
  readonly stores: readonly KeyStore[];
  readonly facts: Facts;
}

interface Roll {
  readonly nodes: readonly NodeChange[];
  /** It is kept from before the first change until the last has succeeded. */
  readonly note?: RollNote | undefined;
}

export function batchSizeOf({ config: { settings } }: Run, { batch }: Pick<RollRequest, 'batch'>): BatchSize {
  return batch ?? (settings.parallel ? settings.pool_size : 1);
}

function rollOf(specs: Iterable<VmSpec>): string {
  const nodes = Array.from(specs, ({ provider, name }) => `${provider.id} ${name}`).toSorted();
  return shortDigest(JSON.stringify(nodes));
}

/** The VMs that an earlier run of this roll began with, if it has left work. */
async function begunWith(
  run: Run,
  roll: string,
  nodes: readonly NodeChange[],
): Promise<Set<string> | undefined> {
  const notes = await run.keys.rollNotes.readAll((message) => run.progress.log('warning', message));
  const note = notes.find((one) => one.roll === roll);
  const instances = note && new Set(note.instances);
  return instances && isUnfinishedRoll(nodes, instances) ? instances : undefined;
}

async function withReplacements(
  run: Run,
  nodes: readonly NodeChange[],
  areNamed: boolean,
  known: Known,
): Promise<Roll> {
  const { selection, listing, stores, facts } = known;
  const roll = rollOf(selection.selected);
  const named = areNamed ? ((await begunWith(run, roll, nodes)) ?? 'all') : undefined;
  const targets = nodes.flatMap((node) => {
    const { spec, existing: machine } = node;
    return spec && machine && isToBeReplaced(node, named) ? { spec, machine, provider: spec.provider } : [];
  });
  const { vms: seen, listed } = listing;
  const evidence = await gatherEvidence(run, targets, {
    stores,
    seen,
    listed,
    nodes: [...selection.graph.keys()],
  });
  const destroys = targets.map((target) => {
    const refusal = whyNotReplaced(target.spec, selection.master);
    return withProtection(run, { ...destroying(target, evidence), isReplaced: true, refusal });
  });
  const olds = new Map((await withDisks(run, destroys)).map((old) => [old.name, old]));
  const decide = (node: NodeChange): NodeChange => {
    const { spec } = node;
    const old = olds.get(node.name);
    if (!spec) return node;
    if (old) return changeToReplace(node, spec, old, facts);
    const hostRefusal = areNamed && spec.provider.driver.existingHosts && whyNotReplaced(spec, undefined);
    if (hostRefusal) return refusedNode(spec, hostRefusal);
    if (node.kind !== 'keep') return node;
    if (areNamed) return { ...node, isReplaced: true };
    return node.unchecked ? refusedNode(spec, NOT_COMPARED) : node;
  };
  const instances = targets.map(({ provider, machine }) => instanceOf(provider, machine.id));
  return { nodes: nodes.map(decide), note: areNamed ? { roll, instances } : undefined };
}

/** An update that has begun is finished by any run of its map. */
function withUpdates(
  run: Run,
  nodes: readonly NodeChange[],
  request: RollRequest,
  { acceptedKeys }: Facts,
): NodeChange[] {
  const facts = {
    acceptedKeys,
    mapId: request.mapId,
    areNamed: request.areNamed && request.update === true,
    canMark: ({ provider }: VmSpec) => run.providers.cloud(provider).mark !== undefined,
  };
  const unknown: string[] = [];
  const updated = nodes.map((node) => {
    const { kind, spec, existing } = node;
    if (!spec || !existing || existing.mark?.destroying) return node;
    if (!isUpdating(existing.mark) && !(request.update && kind === 'keep')) return node;
    if (!request.areNamed && lacksMinionRecord(spec, existing, facts)) unknown.push(spec.name);
    return changeToUpdate(node, spec, existing, facts);
  });
  if (request.update && unknown.length > 0)
    run.progress.log(
      'warning',
      `nothing records the minion settings of ${few(unknown)}, so --update writes them only for a node that you name`,
    );
  return updated;
}

/** The same nodes, with a replacement or an update for each that is to have one. */
export async function planRoll(
  run: Run,
  given: readonly NodeChange[],
  request: RollRequest,
  known: Known,
): Promise<Roll> {
  const { selection, facts } = known;
  const { nodes, note }: Roll = request.replace
    ? await withReplacements(run, given, request.areNamed, known)
    : { nodes: given };
  const decided = withUpdates(run, nodes, request, facts);
  if (decided.every((node, index) => node === given[index])) return { nodes: given, note };
  const bySpec = new Map(decided.map((node) => [node.spec, node]));
  return { nodes: changesToApply(selection.graph, selection.selected, facts, bySpec), note };
}
