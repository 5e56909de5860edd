// Says of each VM in a roll what has become of it.
import { isBuild, type Change } from '../plan/changes.ts';
import { REPLACED_EARLIER } from '../plan/public-plan.ts';
import { isRolled } from '../plan/roll.ts';
import { merged, NOT_STARTED, type VmOutcome } from '../progress/outcome.ts';
import type { Progress } from '../progress/progress.ts';
import { few } from '../support/text.ts';

const STATES = ['new', 'updated', 'failed', 'untouched'] as const;

type State = (typeof STATES)[number];

function isOfRoll(change: Change): boolean {
  return (
    isRolled(change) ||
    (change.kind === 'keep' && change.isReplaced === true) ||
    (change.kind === 'blocked' && change.isRefused === true)
  );
}

/** A node that is only created or finished counts too: a roll that was cut short leaves such nodes. */
function stateOf(change: Change, { ok, isUntouched }: VmOutcome): State | undefined {
  if (change.kind === 'keep') return change.isReplaced ? 'new' : undefined;
  if (change.kind === 'blocked') return 'untouched';
  if (!isBuild(change)) return undefined;
  if (isUntouched) return 'untouched';
  if (!ok) return 'failed';
  return change.update ? 'updated' : 'new';
}

/** The same outcomes, each with its `roll`. Those of a run that has no roll are left as they are. */
export function withRollStates(progress: Progress, outcomes: Map<Change, VmOutcome>): Map<Change, VmOutcome> {
  if (![...outcomes.keys()].some(isOfRoll)) return outcomes;
  const namesIn = (state: State): string[] =>
    [...outcomes].filter(([change, outcome]) => stateOf(change, outcome) === state).map(([{ name }]) => name);
  const [cause] = [...outcomes].find(([, { ok, isUntouched }]) => !ok && !isUntouched) ?? [];
  const stopped = cause &&
    !progress.signal.aborted && { Error: `not started: the roll has stopped at ${cause.name}` };
  if (stopped) {
    const lists = STATES.map((state) => [state, few(namesIn(state))]).filter(([, names]) => names);
    progress.log('error', `The roll is not complete. ${lists.map((list) => list.join(': ')).join('; ')}`);
  }
  return new Map(
    Array.from(outcomes, ([change, outcome]) => {
      const roll = stateOf(change, outcome);
      const result = {
        roll,
        ...(outcome === NOT_STARTED && stopped),
        ...(change.kind === 'keep' && { Message: REPLACED_EARLIER }),
      };
      return [change, roll ? merged(outcome, { result, ok: true }) : outcome];
    }),
  );
}
