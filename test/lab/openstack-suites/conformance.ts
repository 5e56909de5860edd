import { randomUUID } from 'node:crypto';
import { beforeEach, describe } from 'vitest';
import * as z from 'zod';
import { openstack } from '../../../drivers/openstack/index.ts';
import { describeDriver } from '../../conformance/suite.ts';
import { sized } from '../size.ts';
import { providerOf, VM } from './bench.ts';
import { cloud } from './cloud.ts';
import { Front, refusal } from './front.ts';

async function prepare() {
  const [project, front] = await Promise.all([cloud.project(), Front.start()]);
  const settings = z
    .object(openstack.providerSettings)
    .parse(providerOf(project, `${front.url}/identity/v3`));
  const place = { cwd: cloud.directory, home: cloud.directory, env: {} };
  return {
    provider: { alias: 'os', settings, ...place, log: () => undefined, hide: () => undefined },
    // The other suites undo and destroy servers with ports, addresses and volumes, which cost far more.
    vmSettings: { ...VM, auto_ip: false, extra: new Map([['networks', 'none']]) },
    driftedSettings: { size: 'lab.large' },
    updatedSettings: { size: 'lab.large', tags: ['blue'] },
    // A provider sees one project, so the only other place is a server that a node adopts.
    otherPlace: { vmSettings: { instance_id: randomUUID() } },
    login: { wanted: false, port: 22, address: 'any' },
    breakListing: () => front.inject(/GET compute .*servers/, refusal(403, 'Policy forbids it'), Infinity),
    leftovers: () => project.leftovers(),
  };
}

describe('in the conformance suite', () => {
  // In the short form, the cases of changing.ts are the only update and the only replacement.
  beforeEach(({ task, skip }) => skip(sized(false, true) && /update corrects|is replaced/.test(task.name)));
  describeDriver(openstack, prepare);
});
