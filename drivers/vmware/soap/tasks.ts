import { CloudError, messageOf, retry, within, type Retryable } from 'cloudctl/driver';
import { Fault, isBusy, isFault, isLostReply } from './faults.ts';
import type { Properties } from './properties.ts';
import type { Call } from './request.ts';
import type { Session } from './session.ts';
import type { Ref, Value } from './value.ts';
import type { Watcher } from './watcher.ts';

const CANCEL_SECONDS = 30;
// A try can last as long as a task does, so only their number is limited.
const LOST_REPLY_LIMITS = { faults: 3, seconds: Infinity };
const BUSY_LIMITS = { faults: 8, longestPause: 10, seconds: Infinity };

type OnPercent = (percent: number) => void;

/** A task that is under way, and that this run is not following. */
export interface OtherTask {
  readonly ref: Ref;
  /** Such as `VirtualMachine.clone`. */
  readonly kind: string;
  readonly entity: Ref | undefined;
}

/** A task was given up on, and was not seen to end. */
export class UnknownOutcome extends CloudError {
  override readonly name: string = 'UnknownOutcome';
}

/** Runs tasks to their end, or cancels them at `task_timeout` and on an interrupt. */
export class Tasks {
  readonly #session: Session;
  readonly #watcher: Watcher;
  readonly #properties: Properties;
  readonly #seconds: number;
  readonly #followed = new Set<string>();

  constructor(session: Session, watcher: Watcher, properties: Properties, seconds: number) {
    this.#session = session;
    this.#watcher = watcher;
    this.#properties = properties;
    this.#seconds = seconds;
  }

  /** Resolves to the task's result, and throws its error as a `Fault`. */
  async run(call: Call, signal: AbortSignal, onPercent?: OnPercent): Promise<Value | undefined> {
    const task = (await this.#session.change(call, signal))?.ref;
    if (!task) throw new CloudError('vSphere started no task');
    let info: Value;
    this.#followed.add(task.key);
    try {
      info = await this.#waitFor(task, signal, onPercent);
    } catch (reason) {
      info = await this.#cancel(task, reason);
      // A task that succeeded before it could be stopped is reported as a success.
      if (info.at('state')?.text !== 'success') throw reason;
    } finally {
      this.#followed.delete(task.key);
    }
    if (info.at('state')?.text === 'error') throw Fault.localized(info.at('error'));
    return info.at('result');
  }

  /** For a task that does no harm if it runs twice: it is started again if the reply is lost, or its object is busy. */
  runRepeatable(call: Call<Ref>, signal: AbortSignal): Promise<void> {
    return this.repeat(call.on, () => this.run(call, signal), signal);
  }

  /** As `runRepeatable`, for work that looks at what is left to do before it starts a task. */
  async repeat(on: Ref, work: () => Promise<unknown>, signal: AbortSignal): Promise<void> {
    const attempt = (): Promise<unknown> => this.retryWhileBusy(on, work, signal);
    const classify = (error: unknown): Retryable | undefined =>
      isLostReply(error) ? { kind: 'fault' } : undefined;
    await retry(attempt, { signal, classify, limits: LOST_REPLY_LIMITS });
  }

  /** Repeats a change that is refused because its object is busy. Before each repeat it waits for the tasks on that object. */
  retryWhileBusy<T>(on: Ref, change: () => Promise<T>, signal: AbortSignal): Promise<T> {
    const attempt = async (tries: number): Promise<T> => {
      if (tries > 1) await this.waitForOthers(on, signal);
      return change();
    };
    // Refusals are counted as faults, because `busy` is limited by time alone.
    const classify = (error: unknown): Retryable | undefined =>
      isBusy(error) ? { kind: 'fault' } : undefined;
    return retry(attempt, { signal, classify, limits: BUSY_LIMITS });
  }

  /** The running tasks that this run is not following, as far as the user may see them. */
  async others(signal: AbortSignal): Promise<OtherTask[]> {
    const recent = await this.#properties
      .recentTasks(['info.state', 'info.descriptionId', 'info.entity'], signal)
      .catch((error: unknown) => {
        if (!isFault(error, 'NoPermission')) throw error;
        return [];
      });
    return recent
      .filter(
        ({ ref, props }) =>
          !this.#followed.has(ref.key) && ['queued', 'running'].includes(props.get('info.state')?.text ?? ''),
      )
      .map(({ ref, props }) => ({
        ref,
        kind: props.get('info.descriptionId')?.text ?? '',
        entity: props.get('info.entity')?.ref,
      }));
  }

  /** Waits for the tasks that others are running on something. Resolves to whether there were any. */
  async waitForOthers(entity: Ref, signal: AbortSignal): Promise<boolean> {
    const running = (await this.others(signal)).filter((task) => task.entity?.key === entity.key);
    for (const { ref } of running) await this.#waitFor(ref, signal);
    return running.length > 0;
  }

  /** Runs work with `task_timeout` as its deadline. */
  withTimeout<T>(
    failure: string,
    signal: AbortSignal,
    work: (signal: AbortSignal) => Promise<T>,
  ): Promise<T> {
    const seconds = this.#seconds;
    return within({ seconds, signal, late: () => `${failure} in ${seconds} s (task_timeout)` }, work);
  }

  #waitFor(task: Ref, signal: AbortSignal, onPercent?: OnPercent): Promise<Value> {
    const failure = `the task ${task.value} did not end`;
    return this.withTimeout(failure, signal, (limit) => this.#finalInfo(task, limit, onPercent));
  }

  async #finalInfo(task: Ref, signal: AbortSignal, onPercent?: OnPercent): Promise<Value> {
    let reported = 0;
    for await (const props of this.#watcher.follow(task, signal)) {
      const info = props.get('info');
      if (info && ['success', 'error'].includes(info.at('state')?.text ?? '')) return info;
      const percent = info?.at('progress')?.number ?? 0;
      if (percent > reported) onPercent?.(percent);
      reported = Math.max(reported, percent);
    }
    throw new CloudError(`vSphere no longer knows the task ${task.value}`);
  }

  async #cancel(task: Ref, reason: unknown): Promise<Value> {
    try {
      return await within({ seconds: CANCEL_SECONDS, late: () => 'it did not stop' }, async (signal) => {
        try {
          await this.#session.query({ on: task, method: 'CancelTask' }, signal);
        } catch (error) {
          // Many tasks cannot be cancelled, and one may just have ended. Its state will tell.
          if (!(error instanceof Fault)) throw error;
        }
        return this.#finalInfo(task, signal);
      });
    } catch (error) {
      throw new UnknownOutcome(
        `${messageOf(reason)}; ${task.value} may still be running, as cancelling it failed: ${messageOf(error)}`,
      );
    }
  }
}
