import { CLOUDCTL, compare, measure, target } from './measure.js';

export const SIZES = [1000, 10_000];

/** Runs `-Q` on a site of `count` VMs. `shown` matches once in the listing of each. */
export async function query(program, { site, count }, shown) {
  const sample = await measure([...program, '-c', site, '-Q'], { home: site });
  const found = sample.stdout.match(shown)?.length ?? 0;
  if (found !== count) throw new Error(`${program.join(' ')} showed ${found} of ${count} VMs`);
  return sample;
}

/** Compares `-Q` on a site of each of the sizes, and holds the larger to the targets. */
export async function compareListings(title, fleets, shown) {
  const entrants = fleets.map((fleet) => ({
    name: `${fleet.count.toLocaleString('en')} VMs`,
    runs: 5,
    run: () => query(CLOUDCTL, fleet, shown),
  }));
  const [small, large] = Object.values(await compare(title, entrants));
  target('s of CPU for 10,000 VMs', large.cpu, { atMost: 3 });
  target('MB for 10,000 VMs', large.megabytes, { atMost: 300 });
  target('times the CPU for 1,000', large.cpu / small.cpu, { atMost: 12 });
}
