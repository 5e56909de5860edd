// The steps of the tasks that follow the script, and those that keep track of what is done. ../steps.ts gives their order.
import { runInlineScript } from '../../deploy/inline-script.ts';
import type { Task } from '../../driver/machine.ts';
import { hasOnlyJobs } from '../../plan/changes.ts';
import { isFirstJob } from '../../plan/tasks.ts';
import { syncFunction, wordsOf } from '../../salt/jobs.ts';
import { CloudError } from '../../support/errors.ts';
import { runJob } from './first-jobs.ts';
import { runHook } from './hooks.ts';
import { awaitMinion } from './minion-check.ts';
import { catchUp, markDone, markMounted } from '../progress-mark.ts';
import type { Step } from '../run-steps.ts';
import type { VmState } from '../state.ts';

const FINISH = { event: 'finish', label: 'updating its mark', quiet: true } as const;

export const readMark: Step<VmState> = {
  ...FINISH,
  label: 'reading its mark',
  when: (vm) => vm.hasTasks,
  run: catchUp,
};

export const noteMounts: Step<VmState> = { ...FINISH, run: markMounted };

export function markAsDone(task: Task): Step<VmState> {
  return { ...FINISH, run: (vm) => markDone(vm, task) };
}

/** The private key is taken off the host first, since a command may end the connection. */
export const inlineScript: Step<VmState> = {
  event: 'inline-script',
  label: 'inline_script',
  async run(vm) {
    const { settings } = vm.spec;
    if (vm.uploads !== undefined && vm.uploads === vm.connection.uploadDirectory && !settings.keep_tmp) {
      await vm.os.removeUploads();
      vm.uploads = undefined;
    }
    await runInlineScript(settings.inline_script, vm.connection, vm.os, vm.context.log);
  },
};

export const waitForMinion: Step<VmState> = {
  event: 'wait-for-minion',
  label: 'waiting for the minion',
  async run(vm) {
    await awaitMinion(vm);
    vm.hasAnswered = true;
  },
};

/** For a VM whose settings no longer ask for the tasks that were left. */
export const clearMark: Step<VmState> = {
  ...FINISH,
  when: ({ change }) => change.tasks.length === 0 && change.kind === 'finish' && !change.createOnly,
  run: (vm) => markDone(vm),
};

/** Addresses and states settle during the bootstrap. Failing to see that does not undo a success. */
export const readAgain: Step<VmState> = {
  ...FINISH,
  label: 'reading the VM again',
  when: (vm) => vm.isCloudVm,
  async run(vm) {
    try {
      const current = await vm.askCloud((context) => vm.cloud.read(vm.machine, context), vm.context.signal);
      if (!current) throw new CloudError('the cloud does not show it');
      vm.machine = current;
    } catch (error) {
      vm.context.log(
        'warning',
        `could not read the VM again, so its details may be out of date: ${vm.progress.describe(error)}`,
      );
    }
  },
};

/** A cloud's own record of the VM, which is its result, shows the mark. The last tasks have changed that. */
export const readAtLast: Step<VmState> = {
  ...readAgain,
  when: ({ isCloudVm, change, remaining }) =>
    isCloudVm && remaining.length === 0 && change.tasks.some(isFirstJob),
};

/** It follows the minion's first answer, so that a reactor can send the minion a job. It is not said twice. */
export const tellMaster: Step<VmState> = {
  ...FINISH,
  when: ({ change, isLeftToOther }) => !isLeftToOther && !change.update && !hasOnlyJobs(change),
  label: 'telling the master',
  run: ({ services, spec, machine }) => services.localMaster.created(spec, machine),
};

/** A job that a master publishes before the minion listens is lost. */
export const waitBeforeJobs: Step<VmState> = {
  ...waitForMinion,
  quiet: true,
  when: (vm) => !vm.hasAnswered && vm.needsGuest,
  async run(vm) {
    if (await vm.job.masters.of(vm.spec)) await waitForMinion.run(vm);
  },
};

export const sync: Step<VmState> = {
  event: 'sync',
  label: 'sync_after_install',
  run: (vm) => runJob(vm, [syncFunction(vm.spec.settings.sync_after_install || true)]),
};

export const startAction: Step<VmState> = {
  event: 'start-action',
  label: 'start_action',
  run: (vm) => runJob(vm, wordsOf(String(vm.spec.settings.start_action)), (ret) => (vm.ret = ret)),
};

export const afterCreate: Step<VmState> = {
  event: 'after-create',
  label: 'after_create',
  run: ({ services, spec, machine }) =>
    runHook(services, 'after_create', { provider: spec.provider, machine, spec }, spec),
};
