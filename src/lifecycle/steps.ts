// A VM's life, step by step, the same for every driver. These lists give the order.
import type { Task } from '../driver/machine.ts';
import {
  createVm,
  describeHost,
  lock,
  logIn,
  resumeCreate,
  testLogin,
  waitForIp,
} from './steps/create-steps.ts';
import {
  announceDestroy,
  beforeDestroy,
  checkRefusal,
  deleteFromCloud,
  dropNote,
  forgetVm,
  markDestroying,
  removeKey,
} from './steps/destroy-steps.ts';
import {
  afterCreate,
  clearMark,
  inlineScript,
  markAsDone,
  noteMounts,
  readAgain,
  readAtLast,
  readMark,
  startAction,
  sync,
  tellMaster,
  waitBeforeJobs,
  waitForMinion,
} from './steps/finish-steps.ts';
import { mount } from './steps/mount-steps.ts';
import { destroyOld } from './run-destroy.ts';
import type { Step } from './run-steps.ts';
import {
  acceptKey,
  awaitKeys,
  checkHostIsFree,
  checkInstall,
  chooseVersion,
  fileMap,
  findMaster,
  makeKeysOnHost,
  preflight,
  prepareHost,
  runScript,
  startKeys,
  upload,
  writeMark,
} from './steps/script-steps.ts';
import type { DestroyState, VmState } from './state.ts';
import { beginUpdate, configureMinion, lookForMinion, updateVm } from './steps/update-steps.ts';

/** These steps run only if the task is due. */
function during(name: Task, steps: readonly Step<VmState>[]): Step<VmState>[] {
  return steps.map((step) => ({ ...step, when: (vm) => vm.isDue(name) && (step.when?.(vm) ?? true) }));
}

/** The same, and the VM's mark then says that the task is done. */
function task(name: Task, steps: readonly Step<VmState>[]): Step<VmState>[] {
  return during(name, [...steps, markAsDone(name)]);
}

export const DESTROY: Step<DestroyState>[] = [
  checkRefusal,
  beforeDestroy,
  announceDestroy,
  markDestroying,
  deleteFromCloud,
  forgetVm,
  removeKey,
  dropNote,
];

/** For a master that holds its own key. It cannot be asked to remove that once it is shut down. */
export const DESTROY_MASTER: Step<DestroyState>[] = [
  checkRefusal,
  beforeDestroy,
  announceDestroy,
  markDestroying,
  removeKey,
  deleteFromCloud,
  forgetVm,
  dropNote,
];

/** For a new VM, a replacement, an update, an unfinished VM and an existing host alike. A step that does not apply is passed over. */
export const BUILD: Step<VmState>[] = [
  ...during('script', [startKeys]),
  findMaster,
  ...during('script', [chooseVersion]),
  destroyOld(DESTROY),
  createVm,
  describeHost,
  resumeCreate,
  ...during('update', [beginUpdate, updateVm]),
  waitForIp,
  logIn,
  lock,
  ...during('mount', [mount]),
  ...during('script', [prepareHost]),
  readMark,
  ...during('mount', [noteMounts]),
  ...during('update', [lookForMinion]),
  ...task('configure', [configureMinion]),
  ...task('script', [
    awaitKeys,
    makeKeysOnHost,
    checkHostIsFree,
    upload,
    writeMark,
    fileMap,
    preflight,
    acceptKey,
    runScript,
    checkInstall,
  ]),
  ...task('inline_script', [inlineScript]),
  ...task('minion', [waitForMinion]),
  clearMark,
  readAgain,
  tellMaster,
  waitBeforeJobs,
  ...task('sync_after_install', [sync]),
  ...task('start_action', [startAction]),
  ...task('after_create', [afterCreate]),
  ...task('update', []),
  readAtLast,
];

/** An existing host with `deploy: False`. */
export const LOGIN_TEST: Step<VmState>[] = [describeHost, testLogin];
