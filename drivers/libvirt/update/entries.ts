// How the entries of `volumes` stand to the disks that a domain has.
import type { Drift, Fix } from 'cloudctl/driver';
import { attachedEntries } from '../create/data-disks.ts';
import { isOff, type Disk, type Vm } from '../machine.ts';
import { entryOf, type VmSettings } from '../settings.ts';
import { bytesOf, sizeText, type Storage, type Volume } from '../storage.ts';
import { all, textAt, type Element } from '../xml.ts';

export interface Entry {
  readonly entry: string;
  /** In bytes, if the entry has a size. */
  readonly capacity: number | undefined;
  /** Its disk in the domain as it is, and from the next start on. */
  readonly now: Disk | undefined;
  readonly later: Disk | undefined;
  readonly volume: Volume | undefined;
}

/** `atNextStart` is the domain's XML for that. */
export function entriesOf(
  storage: Storage,
  vm: Vm,
  atNextStart: Element,
  { volumes }: VmSettings,
  signal: AbortSignal,
): Promise<Entry[]> {
  const entries = volumes.map(async (wanted, index): Promise<Entry> => {
    const entry = entryOf(wanted, index);
    const [now, later] = [vm.xml, atNextStart].map((xml) => attachedEntries(vm, xml).get(entry));
    const disk = now ?? later;
    const capacity = wanted.size === undefined ? undefined : bytesOf(wanted.size);
    return { entry, capacity, now, later, volume: disk && (await storage.volumeOf(disk, signal)) };
  });
  return Promise.all(entries);
}

/** On PCI Express, as with the machine type q35, each hot-plugged disk needs a root port that the domain started with. */
function freeSlots(domain: Element): number {
  const controllers = (model: string): Element[] =>
    all(domain, 'devices/controller').filter((one) => textAt(one, '@model') === model);
  if (controllers('pcie-root').length === 0) return Infinity;
  const addresses = all(domain, 'devices/*/address').filter((one) => textAt(one, '@type') === 'pci');
  const taken = new Set(addresses.map((address) => Number(textAt(address, '@bus'))));
  return controllers('pcie-root-port').filter((port) => !taken.has(Number(textAt(port, '@index')))).length;
}

export function diskDrift(vm: Vm, entries: readonly Entry[]): Drift[] {
  const drift: Drift[] = [];
  const add = (entry: string, configured: string, actual: string, text: string, fix?: Fix): void =>
    void drift.push({ setting: 'volumes', configured, actual, text: `the data disk ${entry} ${text}`, fix });
  const canPlug = isOff(vm) || entries.filter(({ now }) => !now).length <= freeSlots(vm.xml);
  for (const { entry, capacity, now, later, volume } of entries) {
    if (!now) add(entry, 'attached', 'missing', 'is not attached', canPlug ? 'update' : 'restart');
    else if (!later) add(entry, 'attached', 'missing', 'will not be attached from the next start', 'update');
    if (!volume || capacity === undefined || capacity === volume.capacity) continue;
    const [configured, actual] = [sizeText(capacity), sizeText(volume.capacity)];
    const text = `has ${actual}, not ${configured}`;
    if (capacity > volume.capacity) add(entry, configured, actual, text, 'update');
    else add(entry, configured, actual, `${text}, and a disk is never shrunk`);
  }
  for (const name of attachedEntries(vm, vm.xml).keys())
    if (!entries.some(({ entry }) => entry === name))
      add(name, 'absent', 'attached', "has no entry in 'volumes', and a disk is never detached");
  return drift;
}
