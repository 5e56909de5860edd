// The one request that corrects a VM's drift. This only reads.
import { isUpdatable, SettingError, type Context } from 'cloudctl/driver';
import { whyNotStoppable } from '../actions/power.ts';
import type { Lookups } from '../create/lookups.ts';
import type { PlannedFile } from '../create/planned-files.ts';
import { driftedDisks } from '../drift/disks.ts';
import { comparisonOf, driftIn } from '../drift/index.ts';
import type { CurrentVm } from '../inventory/current.ts';
import { FEATURE_PATHS } from '../inventory/fields.ts';
import type { Vm } from '../inventory/vm.ts';
import { markOption, type StoredMark } from '../marks.ts';
import type { VmSettings } from '../settings/vm.ts';
import type { Struct } from '../soap/request.ts';
import { optionValue } from '../specs/creation.ts';
import { diskChanges } from './disk-changes.ts';

export interface UpdatePlan {
  /** A `VirtualMachineConfigSpec`, unless there is nothing to correct. */
  readonly spec: Struct | undefined;
  readonly needsRestart: boolean;
  readonly files: readonly PlannedFile[];
}

/** Only the text that cloudctl wrote is replaced, because backup programs and people add their own. */
function notesWith(annotation: string, { props, stored }: Vm): string {
  const notes = props.get('config.annotation')?.text ?? '';
  const earlier = stored?.annotation;
  if (earlier && notes.includes(earlier)) return notes.replace(earlier, () => annotation);
  return [annotation, notes].filter(Boolean).join('\n');
}

function checkSize({ vm, hardware }: CurrentVm, settings: VmSettings): void {
  const cpus = settings.num_cpus ?? vm.props.get('config.hardware.numCPU')?.number ?? 1;
  const cores = settings.cores_per_socket ?? hardware.get(FEATURE_PATHS.cores_per_socket)?.number ?? 1;
  if (cpus % cores > 0)
    throw new SettingError(
      'num_cpus',
      `${cpus} CPUs do not fill sockets of ${cores} cores; change num_cpus or cores_per_socket`,
    );
}

function markAfter(
  stored: StoredMark,
  positions: ReadonlyMap<string, string>,
  annotation: string | undefined,
): StoredMark {
  const owed = stored.owed?.filter(({ label }) => !positions.has(label));
  return {
    ...stored,
    disks: positions.size > 0 ? { ...stored.disks, ...Object.fromEntries(positions) } : stored.disks,
    owed: owed?.length ? owed : undefined,
    annotation: annotation ?? stored.annotation,
  };
}

/** It throws what would make the update fail. */
export async function planUpdate(
  lookups: Lookups,
  current: CurrentVm,
  settings: VmSettings,
  context: Context,
): Promise<UpdatePlan> {
  const { vm, hardware } = current;
  const comparison = comparisonOf(lookups, vm, settings, context.signal);
  const drift = (await driftIn(comparison, () => Promise.resolve(hardware))).filter(isUpdatable);
  if (drift.length === 0) return { spec: undefined, needsRestart: false, files: [] };
  const differs = (setting: string): boolean => drift.some((one) => one.setting === setting);
  const changed = <Name extends keyof VmSettings>(name: Name): VmSettings[Name] | undefined =>
    differs(name) ? settings[name] : undefined;
  const needsRestart = drift.some(({ fix }) => fix === 'restart');
  const obstacle = needsRestart || vm.state === 'suspended' ? whyNotStoppable(vm) : undefined;
  if (obstacle !== undefined)
    throw new SettingError(
      drift.find(({ fix }) => fix === 'restart')?.setting.split('.')[0] ?? 'power_on',
      obstacle,
    );
  if (differs('num_cpus') || differs('cores_per_socket')) checkSize(current, settings);

  const disks = driftedDisks(comparison, hardware);
  const { deviceChange, positions, files } = await diskChanges(
    lookups,
    current,
    { disks, settings },
    context,
  );
  const options = [...(settings.extra_config ?? [])]
    .map(([key, value]) => ({ key: String(key), value: optionValue(value) }))
    .filter(({ key }) => differs(`extra_config.${key}`));
  const annotation = changed('annotation');
  const spec = {
    guestId: changed('image'),
    annotation: annotation && notesWith(annotation, vm),
    numCPUs: changed('num_cpus'),
    numCoresPerSocket: changed('cores_per_socket'),
    memoryMB: changed('memory'),
    memoryHotAddEnabled: changed('mem_hot_add'),
    cpuHotAddEnabled: changed('cpu_hot_add'),
    cpuHotRemoveEnabled: changed('cpu_hot_remove'),
    deviceChange,
    // The mark goes in the same request, so no disk is ever added without its record.
    extraConfig: [...options, vm.stored && markOption(markAfter(vm.stored, positions, annotation))],
    nestedHVEnabled: changed('nested_hv'),
    vPMCEnabled: changed('vpmc'),
  };
  return { spec, needsRestart, files };
}
