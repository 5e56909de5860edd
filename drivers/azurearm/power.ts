// Stopping a VM for a change, and starting it again.
import type { VirtualMachine } from '@azure/arm-compute';
import { messageOf, type Context } from 'cloudctl/driver';
import type { Arm } from './api/arm.ts';
import { powerStateOf } from './machine.ts';

/** Azure shuts the guest down first. `vm` must have its instance view. One that never got a host has no power state. */
export async function deallocate(arm: Arm, vm: VirtualMachine, context: Context): Promise<void> {
  const state = powerStateOf(vm.instanceView);
  const hasNoHost = state === undefined && vm.provisioningState === 'Failed';
  if (state !== 'deallocated' && !hasNoHost) await arm.changePower('beginDeallocate', vm, context);
}

/** After a change that failed, or was interrupted. It only warns, so that it does not hide that failure. */
export async function startAgain(
  arm: Arm,
  vm: VirtualMachine,
  { log }: Context,
  first?: (context: Context) => Promise<void>,
): Promise<void> {
  const context = { log, signal: new AbortController().signal };
  const warn = (what: string) => (error: unknown) => log('warning', `${what}: ${messageOf(error)}`);
  await first?.(context).catch(warn('cannot take the change back'));
  await arm.changePower('beginStart', vm, context).catch(warn('cannot start it again'));
}
