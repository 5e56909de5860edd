import { CloudError } from 'cloudctl/driver';
import { flag, type ActionContext, type Handlers } from '../handlers.ts';
import type { Vm } from '../inventory/vm.ts';
import { isFault } from '../soap/faults.ts';
import type { Ref } from '../soap/value.ts';
import type { Vsphere } from '../vsphere.ts';

const POWER_TASKS = {
  poweredOn: 'PowerOnVM_Task',
  poweredOff: 'PowerOffVM_Task',
  suspended: 'SuspendVM_Task',
};

/** A VM that is in the wanted state already is a success. */
export async function changePower(
  { tasks }: Vsphere,
  on: Ref,
  state: keyof typeof POWER_TASKS,
  signal: AbortSignal,
): Promise<void> {
  try {
    await tasks.runRepeatable({ on, method: POWER_TASKS[state] }, signal);
  } catch (error) {
    if (!isFault(error, 'InvalidPowerState') || error.detail?.at('existingState')?.text !== state)
      throw error;
  }
}

function waitUntilOff({ tasks, watcher }: Vsphere, vm: Vm, signal: AbortSignal): Promise<void> {
  return tasks.withTimeout('the guest was asked to shut down, and did not', signal, async (limit) => {
    for await (const props of watcher.follow(vm.ref, limit))
      if (props.get('runtime.powerState')?.text === 'poweredOff') return;
    throw new CloudError('the VM no longer exists');
  });
}

async function shutDown({
  vsphere,
  vm,
  signal,
}: Pick<ActionContext, 'vsphere' | 'vm' | 'signal'>): Promise<void> {
  await vsphere.session.change({ on: vm.ref, method: 'ShutdownGuest' }, signal);
  await waitUntilOff(vsphere, vm, signal);
}

export function whyNotStoppable({ state, props }: Vm): string | undefined {
  if (state === 'suspended') return 'it is suspended; start it first';
  const hasTools = /^guestTools(?:Running|ExecutingScripts)$/.test(
    props.get('guest.toolsRunningStatus')?.text ?? '',
  );
  return state === 'poweredOff' || hasTools
    ? undefined
    : 'VMware Tools is not running in it, so it cannot be shut down cleanly; stop it first';
}

/** A guest that a killed run asked to shut down may be on its way, or off by now. */
export async function stopCleanly(vsphere: Vsphere, vm: Vm, signal: AbortSignal): Promise<void> {
  if (vm.state === 'poweredOff') return;
  await vsphere.tasks
    .repeat(vm.ref, () => shutDown({ vsphere, vm, signal }), signal)
    .catch((error: unknown) => {
      if (!isFault(error, 'InvalidPowerState', 'ToolsUnavailable')) throw error;
      return waitUntilOff(vsphere, vm, signal);
    });
}

async function restart({ vsphere, vm, signal }: ActionContext, verb: string, soft: boolean): Promise<void> {
  if (vm.state !== 'poweredOn') throw new CloudError(`cannot ${verb} in suspended/powered off state`);
  if (soft) await vsphere.session.change({ on: vm.ref, method: 'RebootGuest' }, signal);
  else await vsphere.tasks.run({ on: vm.ref, method: 'ResetVM_Task' }, signal);
}

export const POWER_ACTIONS: Handlers<ActionContext> = {
  start: {
    async run({ vsphere, vm, signal }) {
      if (vm.state === 'poweredOn') return 'already powered on';
      await changePower(vsphere, vm.ref, 'poweredOn', signal);
      return 'powered on';
    },
  },
  stop: {
    arguments: ['soft'],
    async run(context) {
      const { vsphere, vm, args, signal } = context;
      const soft = flag(args, 'soft');
      if (vm.state === 'poweredOff') return 'already powered off';
      await (soft ? shutDown(context) : changePower(vsphere, vm.ref, 'poweredOff', signal));
      return 'powered off';
    },
  },
  suspend: {
    async run({ vsphere, vm, signal }) {
      if (vm.state === 'suspended') return 'already suspended';
      if (vm.state === 'poweredOff') throw new CloudError('cannot suspend in powered off state');
      await changePower(vsphere, vm.ref, 'suspended', signal);
      return 'suspended';
    },
  },
  reset: {
    arguments: ['soft'],
    async run(context) {
      await restart(context, 'reset', flag(context.args, 'soft'));
      return 'reset';
    },
  },
  reboot: {
    async run(context) {
      await restart(context, 'reboot', true);
      return 'rebooting';
    },
  },
  terminate: {
    async run({ vsphere, vm, signal }) {
      if (vm.state === 'poweredOff') return 'already powered off';
      await vsphere.session.change({ on: vm.ref, method: 'TerminateVM' }, signal);
      return 'terminated';
    },
  },
};
