import { createInterface } from 'node:readline';
import { abortable } from '../driver/time.ts';
import type { Proposal } from '../run/events.ts';
import type { Host } from './host.ts';

function section(ending: string, lines: readonly string[]): string[] {
  return lines.length === 0
    ? []
    : [`The following virtual machines ${ending}:`, ...lines.map((line) => `  ${line}`)];
}

function grouped(machines: readonly { alias: string; driver: string; name: string }[]): string[] {
  const aliases = new Map<string, Map<string, string[]>>();
  for (const { alias, driver, name } of machines) {
    const drivers = aliases.get(alias) ?? new Map<string, string[]>();
    const names = drivers.get(driver) ?? [];
    names.push(`    ${name}`);
    aliases.set(alias, drivers.set(driver, names));
  }
  return [...aliases].flatMap(([alias, drivers]) =>
    [`${alias}:`].concat(...Array.from(drivers, ([driver, names]) => [`  ${driver}:`, ...names])),
  );
}

function linesOf(proposal: Proposal): string[] {
  if (proposal.kind === 'destroy') return section('are set to be destroyed', grouped(proposal.machines));
  if (proposal.kind === 'action')
    return section(`are set to be actioned with "${proposal.action}"`, proposal.names);
  return [
    ...section('already exist', proposal.existing),
    ...section('are set to be created', proposal.create),
    ...section('are set to be bootstrapped again', proposal.finish),
    ...section('are set to be destroyed', proposal.destroy),
  ];
}

/** Shows the plan and asks. Anything but yes, the end of input included, is no. */
export async function confirm(proposal: Proposal, { stdin, stderr, signal }: Host): Promise<boolean> {
  const plan = linesOf(proposal).map((line) => line.replace(/\p{Cc}/gu, '?'));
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
