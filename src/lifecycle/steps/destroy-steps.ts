// The steps of a destroy. ../steps.ts gives their order.
import { PROTECTED } from '../../discover/protection.ts';
import type { AnyCloud } from '../../discover/providers.ts';
import type { Context } from '../../driver/contract.ts';
import { instanceOf } from '../../plan/listed-vms.ts';
import { CloudError } from '../../support/errors.ts';
import { runHook } from './hooks.ts';
import type { Step } from '../run-steps.ts';
import type { DestroyState } from '../state.ts';

const DESTROYING = { event: 'destroy', label: 'destroy' } as const;

export const checkRefusal: Step<DestroyState> = {
  ...DESTROYING,
  quiet: true,
  run({ change: { refusal } }) {
    if (refusal !== undefined) throw new CloudError(refusal);
  },
};

/** A destroy that has begun got past this, and its VM may no longer be in a state to pass it again. */
export const beforeDestroy: Step<DestroyState> = {
  event: 'before-destroy',
  label: 'before_destroy',
  when: ({ spec, mark, change }) =>
    spec.settings.before_destroy.length > 0 && !mark?.destroying && !change.target.machine.leaving,
  run: ({ services, change, spec }) => runHook(services, 'before_destroy', change.target, spec),
};

export const announceDestroy: Step<DestroyState> = {
  ...DESTROYING,
  run: ({ services, name }) => services.localMaster.destroying(name),
};

/** A VM that cannot be read or marked is destroyed all the same. */
async function tryOnCloud<T>(
  { name, change, services: { providers }, progress }: DestroyState,
  call: (cloud: AnyCloud, context: Context) => Promise<T> | undefined,
): Promise<T | undefined> {
  try {
    return await providers.withListTimeout(async (context) =>
      call(providers.cloud(change.target.provider), context),
    );
  } catch (error) {
    progress.signal.throwIfAborted();
    progress.log('info', `cannot mark it as being destroyed: ${progress.describe(error)}`, name);
    return undefined;
  }
}

/**
 * Another run then knows to finish the destroy, and not to keep the VM. The VM is read first, because a run on another
 * machine may have given it a key since the plan, or protected it.
 */
export const markDestroying: Step<DestroyState> = {
  ...DESTROYING,
  async run(vm) {
    const planned = vm.change.target.machine;
    const fresh = planned.presumed
      ? undefined
      : await tryOnCloud(vm, (cloud, context) => cloud.read(planned, context));
    const mark = fresh?.mark;
    if (mark?.protect) throw new CloudError(PROTECTED);
    vm.mark = mark ?? vm.mark;
    await vm.removal.note(vm.change, vm.mark, []);
    if (!fresh || !mark || mark.destroying || fresh.halfMade || fresh.leaving || fresh.protected) return;
    await tryOnCloud(vm, (cloud, context) => cloud.mark?.(fresh, { ...mark, destroying: true }, context));
  },
};

export const deleteFromCloud: Step<DestroyState> = {
  ...DESTROYING,
  async run(vm) {
    const { target, key } = vm.change;
    const cloud = vm.services.providers.cloud(target.provider);
    const context = {
      ...vm.logins.context,
      onLeftover: (what: string, cause: unknown) =>
        void vm.leftovers.push(`Left behind: ${what} (${vm.progress.describe(cause)})`),
    };
    let own: readonly string[] = [];
    vm.result = await cloud.destroy(target.machine, {
      ...context,
      settings: vm.spec.driverSettings,
      fromMap: target.spec !== undefined,
      isReplaced: vm.change.isReplaced,
      acceptedKey: key.kind === 'held' ? key.key.fingerprint : undefined,
      noteParts: (parts) => vm.removal.note(vm.change, vm.mark, (own = parts)),
    });
    // A destroy that was killed may have got so far that the VM no longer led to these.
    const earlier = vm.removal.partsNoted(vm.change).filter((part) => !own.includes(part));
    if (earlier.length > 0) await cloud.removeParts?.(earlier, context);
  },
};

export const forgetVm: Step<DestroyState> = {
  ...DESTROYING,
  async run({ services, change: { target } }) {
    services.hostKeys.forget(instanceOf(target.provider, target.machine.id));
    await services.localMaster.destroyed(target);
  },
};

export const removeKey: Step<DestroyState> = {
  ...DESTROYING,
  async run({ removal, change, mark, leftovers }) {
    leftovers.push(...(await removal.removeKeyOf(change, mark)));
  },
};

/** If something is left, the note stays, and the next `-d` tries again. */
export const dropNote: Step<DestroyState> = {
  ...DESTROYING,
  when: ({ leftovers }) => leftovers.length === 0,
  run: ({ removal, change }) => removal.dropNote(change),
};
