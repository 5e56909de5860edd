import { now } from '../support/time.ts';
import type { Plan, RunEvent, Step } from '../progress/events.ts';

export const STEP_LABELS: Readonly<Record<Step, string>> = {
  create: 'creating',
  resume: 'completing the create',
  update: 'updating',
  'wait-for-ip': 'waiting for an address',
  login: 'logging in',
  mount: 'mounting its disks',
  configure: 'configuring its minion',
  keygen: 'making its key',
  upload: 'uploading',
  'file-map': 'installing file_map',
  preflight: 'running preflight_cmds',
  script: 'running the deploy script',
  finish: 'finishing',
  'inline-script': 'running inline_script',
  'wait-for-minion': 'waiting for the minion',
  sync: 'running sync_after_install',
  'start-action': 'running start_action',
  'after-create': 'running after_create',
  'before-destroy': 'running before_destroy',
  destroy: 'destroying',
  exec: 'running the command',
};

export type Failure = Extract<RunEvent, { type: 'failed' }>;

export type Success = Extract<RunEvent, { type: 'done' }>;

export interface Activity {
  readonly started: number;
  doing: string;
  /** Its last line of output, how far the cloud has come, or why it waits. */
  detail: string;
}

/** What went wrong, without the output and advice that follow it. */
export function headline({ message }: Failure): string {
  return message.replace(
    /(?:\. (?:Its last output|The end of its log|The host(?: or ssh)? said):)?\n.*/s,
    '',
  );
}

function detailOf(event: Extract<RunEvent, { type: 'output' | 'progress' | 'waiting' }>): string {
  if (event.type === 'progress') return `${event.what}, ${event.percent}%`;
  return event.type === 'output' ? event.line : event.reason;
}

/** Where each VM of a plan stands. */
export class Tally {
  readonly plan: Plan;
  readonly started = now();
  readonly waiting: Set<string>;
  /** Oldest first. */
  readonly active = new Map<string, Activity>();
  readonly done = new Map<string, Success>();
  readonly failed = new Map<string, Failure>();

  constructor(plan: Plan) {
    this.plan = plan;
    this.waiting = new Set(
      plan.steps.flatMap(({ action, name, provider }) =>
        action === 'keep' || provider === undefined ? [] : name,
      ),
    );
  }

  get total(): number {
    return this.waiting.size + this.active.size + this.done.size + this.failed.size;
  }

  handle(event: RunEvent): void {
    if (event.type === 'log' || event.type === 'plan') return;
    const { vm } = event;
    const activity = this.active.get(vm);
    if (event.type === 'output' || event.type === 'progress' || event.type === 'waiting') {
      if (activity) activity.detail = detailOf(event);
      return;
    }
    for (const group of [this.waiting, this.done]) group.delete(vm);
    if (event.type !== 'step') this.active.delete(vm);
    if (event.type === 'step')
      this.active.set(vm, {
        started: activity?.started ?? now(),
        doing: STEP_LABELS[event.step],
        detail: '',
      });
    else if (event.type === 'done') this.done.set(vm, event);
    else this.failed.set(vm, event);
  }
}
