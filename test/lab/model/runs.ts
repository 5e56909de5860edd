// Each call that a run makes to the cloud, a host or the key store waits here for its turn, and may meet a mishap.
import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate } from 'node:timers/promises';
import { CloudError } from '../../../src/support/errors.ts';

const running = new AsyncLocalStorage();

export const currentRun = () => running.getStore();

/** Gives whole numbers below a limit, the same ones for the same seed. */
function dice(seed) {
  let state = seed;
  return (limit) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
}

/** One command in progress. `plan` is its part of a step: the command, its flags and its mishap. */
export class Run {
  /** The calls that wait for a turn. */
  waiting = [];
  connections = new Set();
  /** The hosts whose VMs it has removed. */
  removed = [];
  /** The mark that it has asked for, by the name of each VM that it has set out to create. */
  wanted = new Map();
  /** For each host whose VM it has read: the `keys` of the mark, and the key that was `accepted` just then. */
  seen = new Map();
  /** The subjects of the calls that have failed by themselves. */
  failedOn = new Set();
  /** The nodes that were down after its last call, and the hosts that were finished or being updated when it began. */
  down = [];
  settled = new Set();
  /** The nodes whose VMs had had no bootstrap by then, and so served nobody. */
  undeployed = new Set();
  /** The mishap has happened, and at which kind of call. */
  wasHit = false;
  hitAt;
  isDead = false;
  isOver = false;
  onChange = () => undefined;
  #interrupt = new AbortController();
  #matches = 0;

  constructor(world, label, plan) {
    Object.assign(this, { world, label, plan });
  }

  get isIdle() {
    return this.waiting.length > 0 || [...this.connections].some(({ awaitsLock }) => awaitsLock);
  }

  async start(site, words) {
    const { signal } = this.#interrupt;
    this.result = await running.run(this, () => site.call(words, { signal }));
  }

  async call(kind, subject, effect = async () => undefined) {
    if (!this.isDead)
      await new Promise((resolve) => {
        this.waiting.push({ kind, resume: resolve });
        this.onChange();
      });
    if (this.isDead) throw new CloudError('killed');
    const { mishap } = this.plan;
    const isHit = mishap && ['any', kind].includes(mishap.at) && this.#matches++ === mishap.skip;
    this.world.trace.push(
      `${this.label}: ${kind} ${subject}${isHit ? ` (${mishap.what} ${mishap.when})` : ''}`,
    );
    if (isHit) Object.assign(this, { wasHit: true, hitAt: kind });
    if (isHit && mishap.when === 'before') throw this.#strike();
    let result;
    try {
      result = await effect();
    } catch (error) {
      this.failedOn.add(subject);
      throw error;
    } finally {
      this.world.afterCall(this);
    }
    if (isHit) throw this.#strike();
    return result;
  }

  /** A killed run unwinds as any other does, but none of its calls has an effect. */
  #strike() {
    const { what } = this.plan.mishap;
    if (what === 'kill') {
      this.isDead = true;
      for (const connection of this.connections) connection.drop();
      for (const { resume } of this.waiting.splice(0)) resume();
      this.#interrupt.abort(new CloudError('killed'));
    }
    return new CloudError(`an injected ${what}`);
  }
}

/**
 * A key is read and then removed, with no lock between machines. That is safe only because making a VM takes longer than
 * removing a key, and so the model keeps to that.
 */
function callsDue(run, live) {
  const isRemoving = live.some(
    (other) => other !== run && other.waiting.some(({ kind }) => kind === 'remove key'),
  );
  return run.waiting.filter(({ kind }) => !(isRemoving && kind === 'add VM'));
}

/** Lets one call through at a time, and only once every run has come to rest, so that the seed alone decides the order. */
export async function interleave(runs, seed) {
  const roll = dice(seed);
  // Some orders change runs at every call, and others let one run get far ahead.
  const stride = [1, 3, 10, 25][roll(4)];
  let favourite;
  for (;;) {
    await setImmediate();
    const live = runs.filter(({ isOver }) => !isOver);
    if (live.length === 0) return;
    if (!live.every(({ isIdle }) => isIdle)) {
      await new Promise((resolve) => live.forEach((run) => (run.onChange = resolve)));
      continue;
    }
    const ready = live.filter((run) => callsDue(run, live).length > 0);
    if (ready.length === 0) throw new Error('every run waits for a lock');
    if (!ready.includes(favourite) || roll(stride) === 0) favourite = ready[roll(ready.length)];
    const due = callsDue(favourite, live);
    const next = due[roll(due.length)];
    favourite.waiting = favourite.waiting.filter((call) => call !== next);
    next.resume();
  }
}
