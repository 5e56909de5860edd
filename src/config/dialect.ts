// What a driver changes about the settings that all VMs share.
import type { Driver } from '../driver/contract.ts';
import type { Declarations, Values } from '../driver/settings.ts';
import { isNull, mappingAt, scalarAt, type MappingNode } from '../yaml/tree.ts';
import type { VmSettings } from './settings/vm.ts';

/** A layer in which each of the driver's synonyms also stands under its shared name. */
export function withSharedNames(layer: MappingNode, { synonyms = {} }: Driver): MappingNode {
  const copies = Object.entries(synonyms).flatMap(([own, shared]) => {
    const entry = layer.entries.get(own);
    const givesWay = !entry || (isNull(entry.value) && layer.entries.has(shared));
    return givesWay ? [] : [{ key: scalarAt(entry.key, shared), value: entry.value }];
  });
  return copies.length === 0 ? layer : mappingAt(layer, [...layer.entries.values(), ...copies]);
}

/** With the driver's defaults, and with nothing to deploy on a VM that will not run. */
export function underDriver(shared: VmSettings, own: Values<Declarations>, driver: Driver): VmSettings {
  const idle = driver.staysOff?.(own) ? { deploy: false, inline_script: [] } : undefined;
  if (!idle && !driver.defaults) return shared;
  // A spread of several objects takes many times as long.
  return Object.freeze(Object.assign({}, driver.defaults, shared, idle));
}
