// Corrects a VM's tags, size and data disks in place. Each step goes by what Azure shows, so it can be repeated after a kill.
import type { VirtualMachine, VirtualMachineUpdate } from '@azure/arm-compute';
import { CloudError, type Context, type UpdateContext } from 'cloudctl/driver';
import { WITH_STATUS, type Arm } from '../api/arm.ts';
import { sameId } from '../api/ids.ts';
import type { Account } from '../create/account.ts';
import { readOneByOne } from '../create/existing.ts';
import type { Request } from '../create/local-inputs.ts';
import { markNewDisks, markReturningDisk } from '../disk-marks.ts';
import { withNetworking } from '../inventory.ts';
import { powerStateOf, type AzureMachine } from '../machine.ts';
import { deallocate, startAgain } from '../power.ts';
import { retag } from '../retag.ts';
import { enlargesLive } from './disk-sizes.ts';
import { correctedTags } from './tags.ts';
import { findWork, type Work } from './work.ts';

/** A PATCH replaces the list of data disks. So each try starts from a new read, and holds only if the VM is still as it was read. */
async function patch(
  arm: Arm,
  { id = '' }: VirtualMachine,
  changesFor: (vm: VirtualMachine) => VirtualMachineUpdate,
  context: Context,
): Promise<void> {
  let etag: string | undefined;
  const changes = async (): Promise<VirtualMachineUpdate> => {
    const vm = await arm.vms.get(id, context);
    etag = vm.etag;
    return changesFor(vm);
  };
  await arm.vms.write(id, context, (timed) => arm.beginVmUpdate(id, changes, timed, () => etag));
}

function resize(arm: Arm, vm: VirtualMachine, vmSize: string | undefined, context: Context): Promise<void> {
  return patch(arm, vm, () => ({ hardwareProfile: { vmSize } }), context);
}

async function enlarge(arm: Arm, { growths }: Work, context: Context): Promise<void> {
  for (const { id, size } of growths) await arm.changeDisk(id, { diskSizeGB: size }, context);
}

/**
 * Azure can resize a running VM only within its host's cluster, and one whose resize fails may show the new size while it
 * runs with the old one. A deallocated VM has neither problem.
 */
async function changeWhileStopped(arm: Arm, work: Work, mustRun: boolean, context: Context): Promise<void> {
  const { vm, newSize } = work;
  let isResized = false;
  try {
    await deallocate(arm, vm, context);
    await enlarge(arm, work, context);
    if (newSize !== undefined) await resize(arm, vm, newSize, context);
    isResized = newSize !== undefined;
    if (mustRun) await arm.changePower('beginStart', vm, context);
  } catch (error) {
    // Azure may have no room for the new size.
    const takeBack = (undoing: Context): Promise<void> =>
      resize(arm, vm, vm.hardwareProfile?.vmSize, undoing);
    if (mustRun)
      await startAgain(arm, vm, context, isResized && !context.signal.aborted ? takeBack : undefined);
    throw error;
  }
}

/** Azure makes a blank disk and attaches it in one request, so a kill leaves none without its VM. */
async function attach(
  arm: Arm,
  { vm, newDisks, keptDisks }: Work,
  request: Request,
  context: Context,
): Promise<void> {
  for (const disk of keptDisks) {
    context.log('info', `attaching its kept disk ${disk.name} again`);
    await markReturningDisk(arm, disk, vm.id ?? '', request, context);
  }
  const withNewDisks = ({ storageProfile }: VirtualMachine): VirtualMachineUpdate => {
    const present = storageProfile?.dataDisks ?? [];
    const missing = newDisks.filter(({ name }) => !present.some((disk) => sameId(disk.name, name)));
    return { storageProfile: { dataDisks: [...present, ...missing] } };
  };
  if (newDisks.length > 0) await patch(arm, vm, withNewDisks, context);
}

/** A killed run may have left an operation under way. */
async function readWork(
  account: Account,
  { vm: known }: AzureMachine,
  request: Request,
  context: Context,
): Promise<Work> {
  const vm = await account.arm.vms.findWhenIdle(known.id ?? '', context, WITH_STATUS);
  if (!vm || vm.vmId !== known.vmId) throw new CloudError('the VM no longer exists');
  const work = await findWork(account, readOneByOne(account.arm, context), vm, request, context);
  if (work.problems.length > 0) throw new CloudError(work.problems.map(({ message }) => message).join('; '));
  if (work.failedLookups.length > 0) throw work.failedLookups[0];
  return work;
}

export async function update(
  account: Account,
  machine: AzureMachine,
  request: Request,
  context: UpdateContext,
): Promise<AzureMachine> {
  const { arm } = account;
  const work = await readWork(account, machine, request, context);
  const { vm, newSize, growths } = work;
  await retag(arm, vm, (current) => correctedTags(current, machine, request.settings), context, {
    isFresh: true,
  });

  const power = powerStateOf(vm.instanceView);
  const mustRun = context.mustRun || power === 'running';
  if (newSize !== undefined || (growths.length > 0 && !(await enlargesLive(account, vm, context)))) {
    await changeWhileStopped(arm, work, mustRun, context);
  } else {
    if (mustRun && power !== 'running') await arm.changePower('beginStart', vm, context);
    await enlarge(arm, work, context);
  }
  // These come last, since the old size may not take them, and the VM must be able to go back to it.
  await attach(arm, work, request, context);

  // An operation that another one preempts can leave the VM in a good state but unchanged.
  const left = await readWork(account, machine, request, context);
  if (left.newSize !== undefined || left.growths.length + left.newDisks.length > 0)
    throw new CloudError('Azure took the changes, but does not show them all');
  await markNewDisks(arm, left.vm, request, context);
  return withNetworking(arm, left.vm, context);
}
