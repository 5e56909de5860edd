// Times whole commands, and compares programs by letting them take turns.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';

export const CLOUDCTL = [process.execPath, join(import.meta.dirname, '../../bin/cloudctl')];

/**
 * Runs a command that must succeed, with `home` as its home and little else in its environment. `through` is a
 * command that runs it, and is not timed. Memory is the peak of its largest process.
 */
export async function measure(command, { home, env = {}, through = [], exitCode = 0 }) {
  const report = join(home, 'resources');
  const stopwatch = 's=$EPOCHREALTIME; "$@"; c=$?; echo "$s $EPOCHREALTIME" >>"$0"; exit $c';
  const time = ['/usr/bin/time', '--quiet', '--format=%U %S %M', `--output=${report}`];
  const [program, ...words] = [...through, 'bash', '-c', stopwatch, report, ...time, ...command];
  const child = spawn(program, words, {
    cwd: home,
    env: { PATH: process.env.PATH, HOME: home, LC_ALL: 'C.UTF-8', ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const [stdout, stderr, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]);
  if (code !== exitCode)
    throw new Error(
      `${command.join(' ')} exited with ${code}:\n${stdout.slice(-2000)}${stderr.slice(-2000)}`,
    );
  const [user, system, kilobytes, start, end] = readFileSync(report, 'utf8').split(/\s+/).map(Number);
  return { seconds: end - start, cpu: user + system, megabytes: kilobytes / 1024, stdout, stderr };
}

const median = (values) => {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
};

const figure = (value) => (value < 100 ? value.toPrecision(3) : value.toFixed(0));

function summarize(samples) {
  const times = samples.map(({ seconds }) => seconds);
  return {
    runs: samples.length,
    seconds: median(times),
    range: `${figure(Math.min(...times))} to ${figure(Math.max(...times))}`,
    cpu: median(samples.map(({ cpu }) => cpu)),
    megabytes: Math.max(...samples.map(({ megabytes }) => megabytes)),
  };
}

/**
 * Each entrant is `{ name, runs, run }`, and `run` resolves to what `measure` does. One with fewer runs than the
 * others has them spread evenly among theirs. Prints a table, with times as ratios of the first entrant's, and
 * resolves to its rows by name.
 */
export async function compare(title, all) {
  const entrants = all.filter(({ runs }) => runs > 0);
  const rounds = Math.max(...entrants.map(({ runs }) => runs));
  const samples = entrants.map(() => []);
  for (let round = 1; round <= rounds; round++)
    for (const [index, { runs, run }] of entrants.entries())
      if (samples[index].length < Math.round((round * runs) / rounds)) {
        const { seconds, cpu, megabytes } = await run();
        samples[index].push({ seconds, cpu, megabytes });
      }

  const rows = entrants.map(({ name }, index) => [name, summarize(samples[index])]);
  const [[base, first]] = rows;
  console.log(`\n## ${title}\n`);
  console.log(`| | Runs | Median | Range | Ratio to ${base} | CPU | Peak memory |\n|-|-|-|-|-|-|-|`);
  for (const [name, { runs, seconds, range, cpu, megabytes }] of rows)
    console.log(
      `| ${name} | ${runs} | ${figure(seconds)} s | ${range} | ${figure(seconds / first.seconds)} | ${cpu.toFixed(2)} s | ${megabytes.toFixed(0)} MiB |`,
    );
  return Object.fromEntries(rows);
}

/** Says how a figure stands to its target: `target('times the floor', 1.1, { atMost: 1.25 })`. */
export function target(what, value, { atMost, atLeast }) {
  const met = atMost === undefined ? value >= atLeast : value <= atMost;
  const bound = atMost === undefined ? `at least ${atLeast}` : `at most ${atMost}`;
  console.log(`- ${figure(value)} ${what}; the target is ${bound}: ${met ? 'met' : 'MISSED'}`);
}
