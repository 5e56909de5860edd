// Which of a VM's tasks its settings ask for, and which its mark says are left.
import type { VmSpec } from '../config/spec.ts';
import type { Mark, Task } from '../driver/machine.ts';
import { hasMounts } from './mounts.ts';

/** A minion that is set up to work alone has nobody to answer. */
export function hasMaster({ settings: { minion } }: VmSpec): boolean {
  const isLocal = minion?.get('file_client') === 'local' && minion.get('use_master_when_local') !== true;
  return !isLocal && minion?.get('master_type') !== 'disable';
}

/** With `-P` these wait until every node is deployed. `after_create` is among them, because it follows the jobs. */
export function isFirstJob(task: Task): boolean {
  return task === 'sync_after_install' || task === 'start_action' || task === 'after_create';
}

/** Whether it needs the guest, and not only its cloud or this machine. */
export function isOfGuest(task: Task): boolean {
  return task !== 'update' && task !== 'after_create';
}

/** In the order in which they run. */
export function tasksOf(spec: VmSpec): Task[] {
  const { settings, getsKey, provider } = spec;
  // With `deploy: False`, an existing host only has its login tested.
  const isOnlyTested = provider.driver.existingHosts && !settings.deploy;
  const wanted: [Task, unknown][] = [
    ['mount', hasMounts(spec)],
    ['script', settings.deploy],
    ['inline_script', settings.inline_script.length > 0 && !isOnlyTested],
    ['minion', getsKey && settings.wait_for_minion && hasMaster(spec)],
    ['sync_after_install', getsKey && settings.sync_after_install],
    ['start_action', getsKey && settings.start_action],
    ['after_create', settings.after_create.length > 0 && !isOnlyTested],
  ];
  return wanted.flatMap(([task, isWanted]) => (isWanted ? [task] : []));
}

/** All that an update can have, in the order in which they run. */
export function updateTasksOf(spec: VmSpec): Task[] {
  const wanted = new Set<Task>([
    'update',
    ...tasksOf(spec),
    ...(spec.getsKey ? (['configure'] as const) : []),
  ]);
  return (['update', 'mount', 'configure', 'minion', 'start_action'] as const).filter((task) =>
    wanted.has(task),
  );
}

export function isUpdating(mark: Mark | undefined): boolean {
  return mark?.unfinished === true && mark.remaining?.includes('update') === true;
}

/** An unfinished mark of version 1 names no tasks. It was cleared as soon as the script had succeeded. */
export function awaitsScript(mark: Mark | undefined): boolean {
  return mark?.unfinished === true && (mark.remaining?.includes('script') ?? true);
}

/** `undefined` if there is nothing to finish. An empty list means that the settings no longer ask for what was left. */
export function tasksLeft(spec: VmSpec, mark: Mark | undefined): Task[] | undefined {
  const { deploy } = spec.settings;
  if (awaitsScript(mark) || (mark?.undeployed && deploy)) return deploy ? tasksOf(spec) : undefined;
  const remaining = mark?.unfinished ? mark.remaining : undefined;
  // `--no-deploy` passes over the rest of a bootstrap, and must not have it forgotten.
  const needsDeploy = (task: Task): boolean =>
    isOfGuest(task) && task !== 'mount' && task !== 'inline_script';
  if (!remaining || (!deploy && remaining.some(needsDeploy))) return undefined;
  return (isUpdating(mark) ? updateTasksOf(spec) : tasksOf(spec)).filter((task) => remaining.includes(task));
}
