import { ChangingCloud } from '../support/changing-cloud.ts';
import { cloudSite } from '../support/cloud-site.ts';

/** A site whose map has been applied. Its VMs have a data disk each, and no minion. */
export async function fleet(nodes = ['web1', 'web2', 'web3'], settings = {}) {
  const { cloud, site } = cloudSite({ 'site.map': { vm: nodes } }, new ChangingCloud());
  let vm = { provider: 'sky', image: 'debian', disk: 10, deploy: false };
  const edit = (changes) => site.write({ 'cloud.profiles': { vm: (vm = { ...vm, ...changes }) } });
  edit(settings);
  const run = (flags = '') => site.call(`-m site.map -y ${flags}`.trim());
  await run();
  cloud.calls = [];
  return {
    cloud,
    site,
    edit,
    run,
    ids: () => Object.fromEntries(cloud.vms.map(({ name, id }) => [name, id])),
    /** The calls so far that stop, start, make or remove a VM. */
    changes: () => cloud.calls.filter((call) => /^(?:create|destroy|stop|start) /.test(call)),
  };
}

/** The `roll` of each VM in a result. */
export function rollOf({ json }) {
  return Object.fromEntries(Object.entries(json).map(([name, { roll }]) => [name, roll]));
}
