import type { Obstacle, PrecheckContext } from 'cloudctl/driver';
import type { Hypervisor } from '../hypervisor.ts';
import { cardsOf, type Vm } from '../machine.ts';
import type { Request } from '../settings.ts';
import { resolveVm } from './resolve.ts';

/** What only one VM can have, and these settings name. */
function claimsOf({ settings: { networks = [], volumes } }: Request): [setting: string, what: string][] {
  return [
    ...networks.flatMap(({ mac }): [string, string][] =>
      mac ? [['networks', `the MAC address ${mac}`]] : [],
    ),
    ...volumes.flatMap(({ volume }): [string, string][] =>
      volume ? [['volumes', `the volume '${volume}'`]] : [],
    ),
  ];
}

export async function precheck(
  hypervisor: Hypervisor,
  vms: readonly Request[],
  { signal, replaced }: PrecheckContext<Vm>,
): Promise<Obstacle[]> {
  const obstacles: Obstacle[] = [];
  const hasMacs = vms.some(({ settings }) => settings.networks?.some(({ mac }) => mac));
  const claimed = new Set<string>();
  const holders = new Map<string, string>();
  for (const { name, xml } of hasMacs ? await hypervisor.domains.list(signal) : [])
    for (const { mac } of cardsOf(xml)) holders.set(`the MAC address ${mac}`, name);
  for (const vm of vms) {
    const add = ({ setting, message }: Omit<Obstacle, 'vms'>): void =>
      void obstacles.push({ vms: [vm.name], setting, message });
    const old = replaced?.get(vm.name);
    await resolveVm(hypervisor, vm, add, signal, old);
    for (const [setting, what] of claimsOf(vm)) {
      const holder = holders.get(what);
      // Only its own old VM is sure to be gone by then.
      const isFreed = old !== undefined && holder === old.name && !claimed.has(what);
      claimed.add(what);
      if (holder !== undefined && !isFreed) add({ setting, message: `${holder} has ${what} too` });
      else holders.set(what, vm.name);
    }
  }
  return obstacles;
}
