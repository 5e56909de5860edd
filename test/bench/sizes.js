import { compare, target } from './measure.js';

export const SIZES = [1000, 10_000];

/** Compares `run` on a fleet of each of the sizes, and holds the larger to the targets. */
export async function compareSizes(title, fleets, run, runs = 5) {
  const entrants = fleets.map((fleet) => ({
    name: `${fleet.count.toLocaleString('en')} VMs`,
    runs,
    run: () => run(fleet),
  }));
  const [small, large] = Object.values(await compare(title, entrants));
  target('s of CPU for 10,000', large.cpu, { atMost: 3 });
  target('MiB for 10,000', large.megabytes, { atMost: 300 });
  target('times the CPU for 1,000', large.cpu / small.cpu, { atMost: 12 });
}
