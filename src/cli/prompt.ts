import { createInterface } from 'node:readline';
import { groupBy } from '../support/data.ts';
import { abortable } from '../support/time.ts';
import { notesOf } from '../output/plan.ts';
import { printable } from '../output/terminal.ts';
import type { PlanAction, PlanStep, Proposal } from '../progress/events.ts';
import type { Host } from './host.ts';

function section(ending: string, lines: readonly string[]): string[] {
  return lines.length === 0
    ? []
    : [`The following virtual machines ${ending}:`, ...lines.map((line) => `  ${line}`)];
}

function withNotes(step: PlanStep): string[] {
  return [step.name, ...notesOf(step).map((note) => `  ${note}`)];
}

function grouped(steps: readonly PlanStep[]): string[] {
  return [...groupBy(steps, ({ provider = '' }) => provider)].flatMap(([alias, ofAlias]) => [
    `${alias}:`,
    ...[...groupBy(ofAlias, ({ driver = '' }) => driver)].flatMap(([driver, ofDriver]) => [
      `  ${driver}:`,
      ...ofDriver.flatMap(withNotes).map((line) => `    ${line}`),
    ]),
  ]);
}

function linesOf(proposal: Proposal): string[] {
  if (proposal.kind === 'action')
    return section(`are set to be actioned with "${proposal.action}"`, proposal.names);
  const stepsTo = (wanted: PlanAction): PlanStep[] =>
    proposal.plan.steps.filter(({ action }) => action === wanted);
  const names = (action: PlanAction): string[] => stepsTo(action).flatMap(withNotes);
  return [
    ...section('already exist', names('keep')),
    ...section('are set to be created', names('create')),
    ...section('are set to be finished', names('finish')),
    ...section('are set to be updated', names('update')),
    ...section('are set to be replaced', names('replace')),
    ...section('are set to run a command', names('exec')),
    ...section(
      'are set to be destroyed',
      proposal.kind === 'destroy' ? grouped(stepsTo('destroy')) : names('destroy'),
    ),
    ...section(
      'are blocked',
      stepsTo('blocked').map(({ name, reason }) => `${name}: ${reason}`),
    ),
    ...section(
      'are no longer in the map, and are left for --prune',
      (proposal.plan.dropped ?? []).map(({ name }) => name),
    ),
  ];
}

/** Shows the plan and asks. Anything but yes, the end of input included, is no. */
export async function confirm(proposal: Proposal, { stdin, stderr, signal }: Host): Promise<boolean> {
  const plan = linesOf(proposal).map(printable);
  stderr.write(`${plan.join('\n')}\n\nProceed? [N/y] `);
  const input = stdin();
  const reader = createInterface({ input, terminal: false });
  try {
    const answer = await abortable(
      new Promise<string | undefined>((resolve) => reader.once('line', resolve).once('close', resolve)),
      signal,
    );
    const agreed = /^y/i.test(answer ?? '');
    const ended = answer === undefined ? '\nThere was no answer; -y goes ahead without asking. ' : '';
    stderr.write(agreed ? '... proceeding\n' : `${ended}Nothing was changed.\n`);
    return agreed;
  } finally {
    reader.close();
  }
}
