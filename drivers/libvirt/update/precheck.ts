import { SettingError, type Obstacle, type PlannedUpdate } from 'cloudctl/driver';
import type { Hypervisor } from '../hypervisor.ts';
import type { Vm } from '../machine.ts';
import type { VmSettings } from '../settings.ts';
import { planUpdate } from './plan.ts';

export async function precheckUpdates(
  hypervisor: Hypervisor,
  updates: readonly PlannedUpdate<VmSettings, Vm>[],
  signal: AbortSignal,
): Promise<Obstacle[]> {
  const obstacles: Obstacle[] = [];
  const takers = new Map<string, string>();
  for (const { machine, vm } of updates) {
    try {
      for (const { path, entry } of (await planUpdate(hypervisor, machine, vm, signal)).newDisks) {
        if (takers.has(path))
          throw new SettingError('volumes', `${takers.get(path)} has the volume '${entry}' too`);
        takers.set(path, vm.name);
      }
    } catch (error) {
      if (!(error instanceof SettingError)) throw error;
      obstacles.push({ vms: [vm.name], setting: error.setting, message: error.message });
    }
  }
  return obstacles;
}
