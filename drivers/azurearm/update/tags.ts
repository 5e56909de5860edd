// Which of a VM's tags differ from its settings, and the tags that put that right.
import type { VirtualMachine } from '@azure/arm-compute';
import type { Tags } from 'cloudctl/driver';
import type { AzureMachine } from '../machine.ts';
import { isMadeByCloudctl, withinTagLimit, withProfileTags } from '../marks.ts';
import type { VmSettings } from '../settings/vm.ts';

type Tagged = Pick<AzureMachine, 'vm' | 'nics'>;

interface StaleTag {
  readonly name: string;
  readonly configured: string;
  readonly actual: string | undefined;
}

/** A tag that the settings do not name may be a policy's. Azure ignores the case of a tag's name, but not of its value. */
export function staleTags({ vm, nics }: Tagged, settings: VmSettings): StaleTag[] {
  const isOwn = isMadeByCloudctl(vm, nics[0]);
  const values = new Map(Object.entries(vm.tags ?? {}).map(([name, value]) => [name.toLowerCase(), value]));
  return Object.entries(settings.tags).flatMap(([name, configured]) => {
    const actual = values.get(name.toLowerCase());
    const isSame = actual === undefined ? !isOwn || configured === '' : actual === configured;
    return isSame ? [] : { name, configured, actual };
  });
}

export function correctedTags(vm: VirtualMachine, { nics }: Tagged, settings: VmSettings): Tags {
  const stale = staleTags({ vm, nics }, settings);
  const tags = Object.fromEntries(stale.map(({ name, configured }) => [name, configured]));
  return withinTagLimit(withProfileTags(vm.tags, { tags }));
}
