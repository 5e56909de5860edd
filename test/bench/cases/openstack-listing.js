// -Q of 1,000 and 10,000 servers, on a stand-in for OpenStack.
import { compareListings } from '../listing.js';
import { startNova } from '../nova.js';
import { makeSite } from '../site.js';
import { SIZES } from '../sizes.js';

/** What Neutron and Glance know of a server has been joined with it. */
const SHOWN = /floating_ips:\s+- 198\.18\.\S+\s+id:\s+\S+\s+image:\s+debian-/g;

export default async function ({ work }) {
  const fleets = [];
  try {
    for (const count of SIZES) {
      const { provider, stop } = await startNova(count);
      fleets.push({ count, stop, site: makeSite(work, { 'cloud.providers': { os: provider } }) });
    }
    await compareListings('-Q on OpenStack, in pages of 1,000', fleets, SHOWN);
  } finally {
    for (const { stop } of fleets) stop();
  }
}
