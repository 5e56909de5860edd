import {
  CloudError,
  type Arguments,
  type Cloud,
  type Context,
  type Data,
  type Machine,
  type Provider,
} from 'cloudctl/driver';
import { Arm } from './api/arm.ts';
import { partsOf } from './api/ids.ts';
import { draftBlueprint } from './create/blueprint.ts';
import { build } from './create/build.ts';
import { Surroundings } from './create/surroundings.ts';
import { destroyMachine } from './destroy.ts';
import type { FunctionName } from './function-names.ts';
import { FUNCTIONS } from './functions.ts';
import { currentVm, findMachines, listMachines, withNetworking } from './inventory.ts';
import { finishedTags, markOf } from './marks.ts';
import type { ProviderSettings } from './settings/provider.ts';
import type { VmSettings } from './settings/vm.ts';

export type PowerAction = 'start' | 'stop' | 'reboot';

/** All that needs the SDK. */
export interface Subscription extends Pick<
  Cloud<VmSettings>,
  'list' | 'find' | 'read' | 'create' | 'finish' | 'destroy'
> {
  power(action: PowerAction, machine: Machine, context: Context): Promise<Data>;
  call(name: FunctionName, args: Arguments, context: Context): Promise<Data>;
}

async function finish(arm: Arm, machine: Machine, key: string | undefined, context: Context): Promise<void> {
  // A PATCH replaces all the tags, so it starts from those that the VM has now.
  const vm = await currentVm(arm, machine, context);
  if (!vm) throw new CloudError('the VM no longer exists');
  const { tags } = vm;
  if (!tags || !markOf(tags, vm.id)?.unfinished) return;
  const [client, { group, name }] = [arm.compute.virtualMachines, partsOf(vm.id)];
  await arm.put(
    name,
    context,
    (options) => client.beginUpdate(group, name, { tags: finishedTags(tags, key) }, options),
    (options) => client.get(group, name, options),
  );
}

async function power(arm: Arm, action: PowerAction, machine: Machine, context: Context): Promise<Data> {
  const { group, name } = partsOf(machine.handle);
  // As in salt-cloud, `stop` deallocates: a VM that is only powered off is still billed.
  const method = ({ start: 'beginStart', stop: 'beginDeallocate', reboot: 'beginRestart' } as const)[action];
  await arm.operate(name, context, (options) => arm.compute.virtualMachines[method](group, name, options));
  return true;
}

export async function connect(provider: Provider<ProviderSettings>): Promise<Subscription> {
  const arm = await Arm.connect(provider);
  const around = new Surroundings(arm);
  return {
    list: (context) => listMachines(arm, context),
    find: (name, context) => findMachines(arm, name, context),
    read: async (machine, context) => {
      const vm = await currentVm(arm, machine, context);
      return vm && withNetworking(arm, vm, context);
    },
    create: async (vm, context) =>
      build(arm, await draftBlueprint(arm, around, vm, provider, context), context),
    finish: (machine, key, context) => finish(arm, machine, key, context),
    destroy: (machine, context) => destroyMachine(arm, machine, context),
    power: (action, machine, context) => power(arm, action, machine, context),
    call: (name, args, context) => FUNCTIONS[name]({ arm, provider: provider.settings, args, context }),
  };
}
