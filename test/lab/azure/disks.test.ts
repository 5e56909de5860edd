// Disks, and what a size can boot.
import { expect, test } from 'vitest';
import { azure, CLEAN_UP, createAll, reasonsFor, withoutPacing } from '../../azure/bench.ts';

withoutPacing();

const WITH_DISKS = 'examplevendor|database|with-disks|latest';
const disksSent = ({ sent }, name) => sent(`/virtualMachines/${name}`).properties.storageProfile.dataDisks;
const layoutOf = (bench, name) =>
  disksSent(bench, name).map(({ lun, createOption }) => `${lun} ${createOption}`);

test('an attached disk is cached only if it allows that, and an Ultra one is enabled', async () => {
  const bench = await azure({ size: 'Standard_D8s_v5' });
  const disks = {
    edge: { diskSizeGB: 4095 },
    huge: { diskSizeGB: 4096 },
    second: { type: 'PremiumV2_LRS' },
    ultra: { type: 'UltraSSD_LRS' },
    shared: { type: 'Premium_LRS', maxShares: 2 },
  };
  for (const [name, disk] of Object.entries(disks)) await bench.seed.disk(name, disk);
  expect(await reasonsFor(bench, { a: { volumes: [{ attach: 'shared', caching: 'ReadOnly' }] } })).toEqual({
    a: 'the disk shared is shared, so Azure allows it only caching: None',
  });
  await createAll(bench, {
    a: { volumes: Object.keys(disks).map((attach) => ({ attach })) },
    b: { volumes: [{ attach: 'shared' }] },
  });
  expect(disksSent(bench, 'a').map(({ caching }) => caching)).toEqual([
    'ReadOnly',
    'None',
    'None',
    'None',
    'None',
  ]);
  expect(['a', 'b'].map((name) => bench.sent(`/${name}`).properties.additionalCapabilities)).toEqual([
    { ultraSSDEnabled: true },
    undefined,
  ]);
});

test('an attach that is empty never takes an old disk', async () => {
  const bench = await azure();
  const forms = ["''", 'null', '', "{{ salt['environ.get']('UNSET') }}", 'False'];
  const nodes = (disk) => [
    ...forms.map((form, n) => `  n${n}:\n    volumes:\n      - name: ${disk}${n}\n        attach: ${form}\n`),
    `  text:\n    volumes: "[{name: ${disk}, attach: ''}]"\n`,
  ];
  for (const suffix of ['', ...forms.keys()]) await bench.seed.disk(`old${suffix}`);
  expect(Object.values(await reasonsFor(bench, nodes('old').join('')))).toEqual(
    nodes('old').map(() => expect.stringMatching(/exists already, .*; give its volume 'attach: True'/)),
  );
  await createAll(bench, { a: { volumes: [{ attach: '', image: '' }] } });
  expect(layoutOf(bench, 'a')).toEqual(['0 Empty']);
});

test('an attached disk must have the size and type of its volume, and drifts from them', async () => {
  const bench = await azure();
  await bench.seed.disk('old', { type: 'Standard_LRS' });
  const other = { a: { volumes: [{ attach: 'old', size: 64, type: 'Premium_LRS' }] } };
  expect((await reasonsFor(bench, other)).a).toMatch(
    /the disk old has size 8, not 64; [^]*the disk old has type Standard_LRS, not Premium_LRS; /,
  );
  await createAll(bench, { a: { volumes: [{ attach: 'old', size: 8, type: 'Standard_LRS' }] } });
  expect(disksSent(bench, 'a')[0]).not.toHaveProperty('diskSizeGB');
  const { json } = await bench.site.write({ 'site.map': { vm: other } }).call('-m site.map --plan');
  expect(json.steps[0].drift.map(({ text }) => text)).toEqual([
    'old in volumes has size 8 GB, not 64 GB',
    'old in volumes has type Standard_LRS, not Premium_LRS, and a disk keeps its type',
  ]);
});

test("volumes are numbered around the image's own data disks, for every kind of image", async () => {
  const bench = await azure({ volumes: [{}, {}], size: 'Standard_D8s_v5' });
  const { id, sim, site } = bench;
  sim.get(id('Microsoft.Compute/images', 'my-centos-base')).properties.storageProfile.dataDisks = [
    { lun: 0 },
    { lun: 2 },
  ];
  const gallery = id('Microsoft.Compute/galleries', 'gallery/images/with-disks');
  const images = [WITH_DISKS, 'my-centos-base', gallery, '/SharedGalleries/team/Images/with-disks'];
  await createAll(bench, {
    ...Object.fromEntries(images.map((image, n) => [`n${n}`, { image }])),
    pinned: { image: `${gallery}/versions/1.9.0` },
    named: { image: WITH_DISKS, volumes: [{}, { image: true, size: 64 }] },
  });
  expect(images.map((_, n) => layoutOf(bench, `n${n}`))).toEqual(
    images.map(() => ['1 Empty', '3 Empty', '0 FromImage', '2 FromImage']),
  );
  expect(layoutOf(bench, 'pinned')).toEqual(['0 Empty', '2 Empty', '1 FromImage']);
  expect(layoutOf(bench, 'named')).toEqual(['1 Empty', '0 FromImage', '2 FromImage']);
  expect((await site.call('-m site.map --plan --detailed-exitcode')).code).toBe(0);
});

test("a failed create removes the image's disks too", async () => {
  const { site, sim, live } = await azure({ image: WITH_DISKS, volumes: [{}], ...CLEAN_UP });
  sim.inject({ method: 'PUT', path: /virtualMachines/, failure: 'AllocationFailed' });
  const { json } = await site.call('-p vm web1');
  expect(json.web1.Error).toContain('AllocationFailed');
  expect([json.web1.Error, live()]).toEqual([expect.not.stringContaining('Left behind'), []]);
});

test('an image that does not fit the size or the volumes is an obstacle, and Azure agrees', async () => {
  const bench = await azure();
  const gallery = bench.id('Microsoft.Compute/galleries', 'gallery/images/base');
  const [nvme, arm, armImage] = ['Standard_D2s_v6', 'Standard_D2ps_v5', 'Debian|debian-12|12-arm64|latest'];
  const nodes = {
    both: { size: nvme },
    arm: { size: arm, image: armImage },
    scsi: { size: nvme, image: gallery },
    intel: { size: arm },
    reverse: { image: armImage },
    taken: { image: WITH_DISKS, volumes: [{ lun: 2 }] },
    stray: { volumes: [{ image: true }] },
    unsure: { image: WITH_DISKS, volumes: [{ image: null }, { image: false }] },
    full: { image: WITH_DISKS, volumes: [{}, {}, {}, {}] },
  };
  expect(await reasonsFor(bench, nodes)).toEqual({
    scsi: 'Standard_D2s_v6 has only NVMe disks, and cannot boot this image, which needs SCSI',
    intel: 'Standard_D2ps_v5 is Arm64, and cannot boot this image, which is for x64',
    reverse: 'Standard_B2s_v2 is x64, and cannot boot this image, which is for Arm64',
    taken: 'the image has a data disk of its own at lun 2; give taken-datadisk0 another lun',
    stray: 'the image has no data disk at lun 0 to make stray-datadisk0 from',
    unsure:
      "the volume unsure-datadisk0 has 'image' with no value; write 'image: True' for one of the image's disks, or 'image: False' for a new one",
    full: 'Standard_B2s_v2 takes at most 4 data disks, and the image adds 2 of its own to the volumes',
  });
  const { json } = await bench.site.call('-m site.map both arm scsi intel -y -P --no-precheck');
  expect(json).toMatchObject({
    both: { state: 'Succeeded' },
    arm: { state: 'Succeeded' },
    scsi: { Error: expect.stringContaining('disk controller types') },
    intel: { Error: expect.stringContaining('CPU Architecture') },
  });
});
