// What `-d` and `--hard` destroy.
import type { Graph } from '../config/map/requires.ts';
import type { ProviderSpec, VmSpec } from '../config/spec.ts';
import type { Locator, Match } from '../driver/machine.ts';
import type { Destroy } from './changes.ts';
import { distinct, instanceOf, type ListedVm, type LocatorOf } from './listed-vms.ts';
import { keyClaimOf, ownerOf, type Evidence } from './ownership.ts';
import type { Target } from './targets.ts';
import { awaitsScript } from './tasks.ts';

/** A VM that `--hard` or `--prune` leaves: it is protected, or nothing shows it to be this site's. */
export interface Spared extends ListedVm {
  readonly reason: string;
}

export function destroying(target: Target, evidence: Evidence): Destroy {
  return { kind: 'destroy', name: target.machine.name, after: [], target, key: keyClaimOf(target, evidence) };
}

/**
 * A map goes in reverse: a VM waits for those that require it, also through nodes that are not being destroyed.
 * `master` is the node that holds the keys of the others.
 */
export function changesToDestroy(
  found: readonly Target[],
  dependants: Graph,
  evidence: Evidence,
  { master, absent }: { readonly master: VmSpec | undefined; readonly absent: ReadonlySet<VmSpec> },
): Destroy[] {
  const targets = new Map(found.map((target) => [target.spec, target]));
  const awaited = new Map<VmSpec, readonly string[]>();
  const ofMap = [...dependants].toReversed().flatMap(([spec, others]): Destroy[] => {
    const after = [...new Set(others.flatMap((other) => awaited.get(other) ?? []))];
    const target = targets.get(spec);
    awaited.set(spec, target ? [spec.name] : after);
    if (!target) return [];
    const requiredBy = others
      .filter((other) => !targets.has(other) && !absent.has(other))
      .map(({ name }) => name);
    return [{ ...destroying(target, evidence), after, requiredBy, keyGoesFirst: spec === master }];
  });
  return [...ofMap, ...found.filter(({ spec }) => !spec).map((target) => destroying(target, evidence))];
}

/** The VMs that a map does not name: those in its places, or with `mapId` those that it made, wherever they are. */
export function unmappedVms(
  specs: readonly VmSpec[],
  vms: readonly ListedVm[],
  locatorOf: LocatorOf,
  mapId?: string,
): ListedVm[] {
  const names = new Set(specs.flatMap(({ name, key }) => [name, key]));
  const places = new Map<ProviderSpec, Set<Locator>>();
  for (const spec of specs)
    places.set(spec.provider, (places.get(spec.provider) ?? new Set<Locator>()).add(locatorOf(spec)));
  const matches = ({ provider, machine }: ListedVm, match: Match): boolean =>
    [...(places.get(provider) ?? [])].some((locator) => locator(machine) === match);
  const needed = new Set(
    vms
      .filter((seen) => seen.machine.protected || names.has(seen.machine.name) || matches(seen, 'source'))
      .map(({ provider, machine }) => instanceOf(provider, machine.id)),
  );
  const isReached = (seen: ListedVm): boolean =>
    mapId === undefined ? matches(seen, 'inside') : seen.machine.mark?.mapId === mapId;
  const unmapped = vms.filter(
    (seen) => isReached(seen) && !needed.has(instanceOf(seen.provider, seen.machine.id)),
  );
  return distinct(unmapped, () => true);
}

/** A failed script has left no accepted key to go by, but the mark says which map of which site made the VM. */
function isFailedNode(
  { machine: { mark } }: ListedVm,
  mapId: string | undefined,
  { siteIds }: Evidence,
): boolean {
  return mapId !== undefined && awaitsScript(mark) && siteIds.includes(mark?.site ?? '');
}

/** `--hard` and `--prune` destroy those of the unmapped VMs that are this site's. Only `--prune` gives a `mapId`. */
export function changesOfUnmapped(
  unmapped: readonly ListedVm[],
  evidence: Evidence,
  mapId?: string,
): { victims: Destroy[]; spared: Spared[] } {
  const victims: Destroy[] = [];
  const spared: Spared[] = [];
  for (const vm of unmapped) {
    const owner = ownerOf(vm, evidence);
    if (owner.isThisSite || isFailedNode(vm, mapId, evidence))
      victims.push({ ...destroying(vm, evidence), removedBy: mapId === undefined ? '--hard' : '--prune' });
    else spared.push({ ...vm, reason: owner.reason });
  }
  return { victims, spared };
}
