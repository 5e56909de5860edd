// Works out an update, and finds what would make it fail. This only reads.
import { SettingError } from 'cloudctl/driver';
import { resolveDataDisks } from '../create/data-disks.ts';
import { dataDisk, type PlannedDisk } from '../create/plan.ts';
import { checkHardware } from '../create/resolve.ts';
import { XML } from '../domains.ts';
import { hardwareDrift } from '../drift.ts';
import type { Hypervisor } from '../hypervisor.ts';
import { hardwareOf, isOff, type Vm } from '../machine.ts';
import { overlaysOn } from '../power.ts';
import { poolOfDisks } from '../replace.ts';
import type { Request, VmSettings } from '../settings.ts';
import { diskDrift, entriesOf, type Entry } from './entries.ts';

export interface UpdatePlan {
  /** What is to change in the domain's definition, if anything. */
  readonly hardware: Partial<Pick<VmSettings, 'memory' | 'num_cpus'>> | undefined;
  readonly newDisks: readonly PlannedDisk[];
  readonly restarts: boolean;
}

async function planNewDisks(
  hypervisor: Hypervisor,
  vm: Vm,
  { name, settings, mark }: Request,
  entries: readonly Entry[],
  signal: AbortSignal,
): Promise<PlannedDisk[]> {
  const attached = new Set(entries.flatMap(({ entry, now, later }) => ((now ?? later) ? entry : [])));
  if (attached.size === entries.length) return [];
  const pool = await hypervisor.storage.poolForDisks(
    await poolOfDisks(hypervisor, vm, settings, signal),
    signal,
  );
  const wanted = { name, site: mark.site, pool: pool.name, volumes: settings.volumes, attached };
  return (await resolveDataDisks(hypervisor, wanted, signal)).map((disk) => dataDisk(disk, pool));
}

/** It throws a `SettingError` if the update cannot be made. */
export async function planUpdate(
  hypervisor: Hypervisor,
  vm: Vm,
  request: Request,
  signal: AbortSignal,
): Promise<UpdatePlan> {
  const { domains, storage } = hypervisor;
  const { settings } = request;
  const later = await domains.xmlOf(vm.ref, XML.atNextStart, signal);
  const entries = await entriesOf(storage, vm, later, settings, signal);
  const ofHardware = hardwareDrift(vm, later, settings).filter(({ fix }) => fix);
  const drift = [...ofHardware, ...diskDrift(vm, entries).filter(({ fix }) => fix)];
  const [first] = drift;
  if (!first) return { hardware: undefined, newDisks: [], restarts: false };
  if (await domains.hasSavedState(vm, signal))
    throw new SettingError(first.setting, 'its memory is saved, so it would start as it was; start it first');
  const overlays = await overlaysOn(hypervisor, vm, signal);
  if (overlays.length > 0)
    throw new SettingError(
      first.setting,
      `its disks are the base of ${overlays.join(', ')}, so it must not change`,
    );
  if (ofHardware.length > 0) await checkHardware(hypervisor, settings, later, signal);
  const { cpus, memory } = hardwareOf(later);
  // Setting the CPUs drops their topology, so a number that is right is left alone.
  const hardware = {
    num_cpus: settings.num_cpus === cpus ? undefined : settings.num_cpus,
    memory: settings.memory === memory ? undefined : settings.memory,
  };
  return {
    hardware: ofHardware.length > 0 ? hardware : undefined,
    newDisks: await planNewDisks(hypervisor, vm, request, entries, signal),
    restarts: !isOff(vm) && drift.some(({ fix }) => fix === 'restart'),
  };
}
