// Whether the datastores can hold all the new VMs together.
import type { Context, Obstacle } from 'cloudctl/driver';
import { decodeName } from '../inventory/names.ts';
import { Fault } from '../soap/faults.ts';
import type { Ref, Value } from '../soap/value.ts';
import type { Vsphere } from '../vsphere.ts';
import type { CreateSpec } from './resolve.ts';
import type { PlannedFile } from './planned-files.ts';
import type { Lookups } from './lookups.ts';

type VmFile = PlannedFile & { readonly vm: string };

function gigabytes(bytes: number): string {
  return `${Number((bytes / 2 ** 30).toFixed(1))} GB`;
}

function total(files: readonly VmFile[]): number {
  return files.reduce((sum, { bytes }) => sum + bytes, 0);
}

function freeIn(summaries: readonly (Value | undefined)[]): number {
  return summaries.reduce((sum, summary) => sum + (summary?.at('freeSpace')?.number ?? Infinity), 0);
}

/** NFS, vSAN and virtual volumes may thin or compress any disk. */
function isVmfs(summary: Value | undefined): boolean {
  return summary?.at('type')?.text === 'VMFS' && summary.at('accessible')?.flag === true;
}

/** vCenter's figure can be half an hour old. This has it measure again, which changes nothing else. */
async function measure(
  { session, properties }: Vsphere,
  on: Ref,
  signal: AbortSignal,
): Promise<Value | undefined> {
  await session.query({ on, method: 'RefreshDatastore' }, signal);
  return (await properties.of(on, ['summary'], signal))?.get('summary');
}

async function checkStorage(
  lookups: Lookups,
  place: Ref,
  all: readonly VmFile[],
  { signal, log }: Context,
): Promise<Obstacle[]> {
  const { inventory, pendingClones } = lookups.vsphere;
  const tree = await inventory.infrastructure(signal);
  const isCluster = place.type === 'StoragePod';
  const stores = isCluster ? tree.childrenOf(place).map(({ ref }) => ref) : [place];
  const keys = new Set([place, ...stores].map(({ key }) => key));
  const files = all.filter(({ on }) => keys.has(on.key));
  const summaries = await Promise.all(stores.map((ref) => lookups.summaryOf(ref, signal)));
  let free = freeIn(summaries);
  if (stores.length === 0 || total(files) <= free) return [];

  const thick: VmFile[] = [];
  for (const file of summaries.every(isVmfs) ? files : [])
    if (file.thick && (!file.from || isVmfs(await lookups.summaryOf(file.from, signal)))) thick.push(file);
  if (total(thick) > free)
    free = freeIn(await Promise.all(stores.map((ref) => measure(lookups.vsphere, ref, signal))));
  const name = decodeName(tree.get(place)?.name ?? place.value);
  const has = `the datastore${isCluster ? ' cluster' : ''} '${name}' has ${gigabytes(free)} free`;
  // A clone that a killed run began has taken its space already, and would be counted twice.
  const isCertain =
    total(thick) > free &&
    !(await pendingClones.anyRunning(signal)) &&
    !pendingClones.listed.some((vm) => vm.isBeingMade && thick.some((file) => file.vm === vm.name));
  if (!isCertain) {
    if (total(files) > free)
      log('warning', `${has}, and the new VMs may come to take ${gigabytes(total(files))} of it`);
    return [];
  }
  const settings = new Map(thick.map(({ vm, setting }) => [vm, setting]));
  const whose = settings.size === 1 ? 'its thick disks' : `the thick disks of ${settings.size} new VMs`;
  const message = `${has}, and ${whose} take ${gigabytes(total(thick))}`;
  return Array.from(settings, ([vm, setting]) => ({ vms: [vm], message, setting }));
}

/** Files that certainly cannot fit are an obstacle. Files that may not fit give a warning. */
export async function checkFreeSpace(
  lookups: Lookups,
  specs: readonly Pick<CreateSpec, 'name' | 'files'>[],
  context: Context,
): Promise<Obstacle[]> {
  const files = specs.flatMap((spec) => spec.files.map((file) => ({ ...file, vm: spec.name })));
  const places = new Map(files.map(({ on }) => [on.key, on]));
  const answers = Array.from(places.values(), (place) =>
    checkStorage(lookups, place, files, context).catch((error: unknown) => {
      if (!(error instanceof Fault)) throw error;
      lookups.warn(context, `cannot tell whether the datastores have room: ${error.message}`);
      return [];
    }),
  );
  return (await Promise.all(answers)).flat();
}
