// Changes to the tags of a VM that exists.
import { isDeepStrictEqual } from 'node:util';
import type { VirtualMachine, VirtualMachineUpdate } from '@azure/arm-compute';
import { CloudError, keepingVm, pollUntil, type Context, type Mark, type Tags } from 'cloudctl/driver';
import type { Arm } from './api/arm.ts';
import { ArmError, onceVisible } from './api/errors.ts';
import { hasState } from './api/resources.ts';
import type { AzureMachine } from './machine.ts';
import { createdTags, finishedTags, isHalfMade, markOf, remarkedTags } from './marks.ts';

const MOST_OPERATIONS = 5;
const FAILED_OPERATION = 200;
const CHANGED_MEANWHILE = 412;

/**
 * Gives a VM the tags that `tagsFor` makes of its present ones, and resolves to the VM with them. A PATCH replaces
 * all tags, so each try starts from a new read. Only the first can do without, if `known` has just been read.
 * The request may wait long for its turn, so it holds only if the VM is still as it was read.
 */
export async function retag(
  arm: Arm,
  known: VirtualMachine,
  tagsFor: (vm: VirtualMachine) => Tags,
  context: Context,
  { isFresh = false, waits = true } = {},
): Promise<VirtualMachine> {
  const { id = '', vmId } = known;
  const { signal } = context;
  const read = async (): Promise<VirtualMachine> => {
    const found = await arm.vms.getOnceVisible(id, context);
    if (found.vmId !== vmId) throw new CloudError('the VM no longer exists');
    return found;
  };
  let vm = isFresh ? known : await read();
  const isDone = (): boolean => isDeepStrictEqual(tagsFor(vm), { ...vm.tags });
  if (isDone()) return vm;

  let tries = 0;
  const changes = async (): Promise<VirtualMachineUpdate> => {
    tries++;
    if (tries > 1) vm = await read();
    return { tags: tagsFor(vm) };
  };
  const begin = (timed: Context): ReturnType<Arm['beginVmUpdate']> =>
    onceVisible(id, () => arm.beginVmUpdate(id, changes, timed, () => vm.etag), timed.signal);
  const write = async (): Promise<VirtualMachine | undefined> => {
    if (!waits) return begin(context).then(() => ({ ...vm, tags: tagsFor(vm) }));
    const result = await arm.vms.runOperation(id, context, begin, async () => undefined);
    if (hasState(result, 'succeeded')) return { ...vm, tags: tagsFor(vm) };
    // The operation was lost or preempted, so only the VM itself can show whether its tags have changed.
    await arm.vms.findWhenIdle(id, context);
    vm = await read();
    return isDone() ? vm : undefined;
  };
  const update = (): Promise<VirtualMachine | undefined> =>
    write().catch(async (error: unknown) => {
      if (!(error instanceof ArmError) || ![FAILED_OPERATION, CHANGED_MEANWHILE].includes(error.status))
        throw error;
      vm = await read();
      // Any update of a VM that has failed, as through an extension, may end in that failure again and still set its tags.
      if (isDone()) return vm;
      if (error.status === FAILED_OPERATION) throw error;
      return undefined;
    });
  const updated = await pollUntil(update, { signal }, { looks: MOST_OPERATIONS });
  if (!updated) throw new CloudError(`its tags are still not changed after ${MOST_OPERATIONS} operations`);
  return updated;
}

/** The last step of a create. The VM is complete by now, so it is kept even if this fails. */
export function markAsCreated(
  arm: Arm,
  vm: VirtualMachine,
  context: Context,
  options: { isFresh: boolean },
): Promise<VirtualMachine> {
  return keepingVm({ signal: context.signal }, () =>
    retag(arm, vm, ({ tags }) => createdTags(tags), context, options),
  );
}

export async function markAsFinished(
  arm: Arm,
  known: VirtualMachine,
  key: string | undefined,
  context: Context,
): Promise<void> {
  const tagsFor = (vm: VirtualMachine): Tags =>
    markOf(vm.tags, vm.id)?.unfinished || isHalfMade(vm) ? finishedTags(vm.tags, key) : { ...vm.tags };
  await retag(arm, known, tagsFor, context);
}

export async function replaceMark(
  arm: Arm,
  machine: AzureMachine,
  mark: Mark,
  context: Context,
): Promise<AzureMachine> {
  // The update of a VM that is stuck may never end, and must not hold up its destroy.
  const options = { waits: !mark.destroying };
  const vm = await retag(arm, machine.vm, ({ tags, id }) => remarkedTags(tags, id, mark), context, options);
  return { ...machine, vm, mark: markOf(vm.tags, vm.id), halfMade: false };
}
