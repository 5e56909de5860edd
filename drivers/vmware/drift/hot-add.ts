// Whether a VM takes its new size while it runs.
import type { Fix } from 'cloudctl/driver';
import { FEATURE_PATHS, HOT_MEMORY_LIMIT, HOT_MEMORY_STEP } from '../inventory/fields.ts';
import type { Props } from '../soap/properties.ts';

/** Few guests let go of a CPU, so fewer always take a restart. */
export function cpuFix(hardware: Props, added: number): Fix {
  return added > 0 && hardware.get(FEATURE_PATHS.cpu_hot_add)?.flag ? 'update' : 'restart';
}

/** In MB. vSphere sets the limit and the step at power-on. */
export function memoryFix(hardware: Props, has: number, wanted: number): Fix {
  const limit = hardware.get(HOT_MEMORY_LIMIT)?.number || Infinity;
  const step = hardware.get(HOT_MEMORY_STEP)?.number || 1;
  const fits = wanted > has && wanted <= limit && (wanted - has) % step === 0;
  return fits && hardware.get(FEATURE_PATHS.mem_hot_add)?.flag ? 'update' : 'restart';
}
