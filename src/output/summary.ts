import { groupBy } from '../support/data.ts';
import { few } from '../support/text.ts';
import { now } from '../support/time.ts';
import { headline, type Tally } from './tally.ts';
import { duration, paint, printable } from './terminal.ts';

const MOST_CAUSES = 10;

function nextSteps({ plan, failed, waiting }: Tally): string[] {
  const unfinished = [...failed.values()].filter((failure) => failure.unfinished).map(({ vm }) => vm);
  if (plan.halted) return ['Mend that, and run the same command again. --no-precheck goes ahead regardless.'];
  // -d may delete the data disks that a roll keeps.
  const orDestroy = plan.totals.update + plan.totals.replace > 0 ? '' : ', or to -d to destroy it';
  if (unfinished.length > 0)
    return [
      `Run the same command again to finish ${few(unfinished, 3)}.`,
      `Or give a name to -a adopt if you have mended that VM by hand${orDestroy}.`,
    ];
  if (waiting.size === 0) return [];
  return [
    `${failed.size > 0 && plan.totals.blocked > 0 ? 'Mend that, and run the' : 'Run the same'} command again to do the rest.`,
  ];
}

function successLines({ done }: Tally): string[] {
  const rows = [...done.values()]
    .toSorted((a, b) => a.vm.localeCompare(b.vm, 'en', { numeric: true }))
    .map(({ vm, address = '', outcome }) => [vm, address, outcome].map(printable));
  const widthOf = (column: number): number =>
    rows.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0);
  const widths = [widthOf(0), widthOf(1)];
  return rows.map(
    (row) =>
      `  ${row
        .map((text, column) => text.padEnd(widths[column] ?? 0))
        .filter(Boolean)
        .join('  ')}`,
  );
}

/** The closing lines of a run: each VM that succeeded, the totals, what failed, and what to do next. */
export function summary(tally: Tally, color: boolean): string[] {
  const { plan, done, failed, waiting, started } = tally;
  const kept = plan.steps.filter(({ action, name }) => action === 'keep' && !failed.has(name)).length;
  const counts = [
    paint(`${done.size} done`, 'green', color && done.size > 0),
    failed.size > 0 && paint(`${failed.size} failed`, 'red', color),
    waiting.size > 0 && `${waiting.size} not started`,
    kept > 0 && `${kept} kept`,
  ];
  const causes = [...groupBy(failed.values(), headline)];
  const lines = causes.slice(0, MOST_CAUSES).flatMap(([cause, alike]) => {
    const file = alike.find(({ output }) => output !== undefined)?.output;
    const vms = alike.map(({ vm }) => vm);
    const names = paint(printable(few(vms, 3)), 'red', color);
    return [`  ${names}: ${printable(cause)}`, ...(file === undefined ? [] : [`    see ${printable(file)}`])];
  });
  const omitted = causes.slice(MOST_CAUSES).flatMap(([, alike]) => alike).length;
  return [
    ...successLines(tally),
    `${counts.filter(Boolean).join(', ')}, in ${duration(now() - started)}.`,
    ...lines,
    ...(omitted > 0 ? [`  and ${omitted} more, which the result shows`] : []),
    ...nextSteps(tally).map(printable),
  ];
}
