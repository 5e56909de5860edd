import type { LogLevel } from '../driver/contract.ts';
import type { Plan } from '../plan/public-plan.ts';

export type { Plan, PlanAction, PlanStep } from '../plan/public-plan.ts';

export type Step =
  | 'create'
  | 'resume'
  | 'update'
  | 'wait-for-ip'
  | 'login'
  | 'mount'
  | 'configure'
  | 'keygen'
  | 'upload'
  | 'file-map'
  | 'preflight'
  | 'script'
  | 'finish'
  | 'inline-script'
  | 'wait-for-minion'
  | 'sync'
  | 'start-action'
  | 'after-create'
  | 'before-destroy'
  | 'destroy'
  | 'exec';

/** What is known of a failure in a VM's life cycle. */
export interface FailureDetails {
  readonly step?: Step | undefined;
  /** The VM stays, and the next run finishes it. */
  readonly unfinished?: boolean | undefined;
  /** The file that holds its remote output. */
  readonly output?: string | undefined;
}

/** All that a run has to say while it works. Secrets are already removed. */
export type RunEvent =
  | {
      readonly type: 'log';
      readonly level: LogLevel;
      readonly message: string;
      readonly vm?: string | undefined;
    }
  | { readonly type: 'plan'; readonly plan: Plan }
  | { readonly type: 'step'; readonly vm: string; readonly step: Step }
  | { readonly type: 'progress'; readonly vm: string; readonly what: string; readonly percent: number }
  /** Why a step that keeps trying has not succeeded yet. */
  | { readonly type: 'waiting'; readonly vm: string; readonly reason: string }
  | { readonly type: 'output'; readonly vm: string; readonly line: string }
  | {
      readonly type: 'done';
      readonly vm: string;
      readonly outcome: string;
      readonly seconds: number;
      readonly address?: string | undefined;
    }
  | ({ readonly type: 'failed'; readonly vm: string; readonly message: string } & FailureDetails);

/** What an operator is asked to agree to. */
export type Proposal =
  | { readonly kind: 'profile' | 'map' | 'destroy' | 'exec'; readonly plan: Plan }
  | { readonly kind: 'action'; readonly action: string; readonly names: readonly string[] };
