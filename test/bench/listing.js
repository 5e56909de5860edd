import { CLOUDCTL, measure } from './measure.js';
import { compareSizes } from './sizes.js';

/** Runs `-Q` on a site of `count` VMs. `shown` matches once in the listing of each. */
export async function query(program, { site, count }, shown) {
  const sample = await measure([...program, '-c', site, '-Q'], { home: site });
  const found = sample.stdout.match(shown)?.length ?? 0;
  if (found !== count) throw new Error(`${program.join(' ')} showed ${found} of ${count} VMs`);
  return sample;
}

/** Compares `-Q` on a site of each of the sizes. */
export function compareListings(title, fleets, shown, runs) {
  return compareSizes(title, fleets, (fleet) => query(CLOUDCTL, fleet, shown), runs);
}
