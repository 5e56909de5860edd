import { expect, test } from 'vitest';
import { withoutPacing } from '../../azure/bench.ts';
import { sized } from '../size.ts';
import { APPLY, dayTwo, manyTags, NO_DRIFT, nthWrite } from './day-two.ts';

withoutPacing();

const IS_FULL = sized(true, false);
const UPDATE = `${APPLY} --update`;
const BEFORE = { tags: { env: 'test' }, volumes: [{ size: 8 }] };
const LIVE = { tags: { env: 'prod' }, volumes: [{ size: 16 }, { size: 4 }] };
const RESIZED = { ...LIVE, size: 'Standard_D8s_v5' };

const actions = ({ writes }) =>
  writes().flatMap(({ method, path }) => (method === 'POST' ? path.split('/').at(-1) : []));
const sizeOf = ({ vm }) => vm().properties.hardwareProfile.vmSize;

test('tags and disks change while the VM runs, around what others have added', async () => {
  const bench = await dayTwo({ disksGetVmTags: false });
  const { make, setNode, succeed, vm, sim, id, disk } = bench;
  await make(BEFORE);
  const { dataDisks } = vm().properties.storageProfile;
  const theirs = { name: 'theirs', lun: 1, createOption: 'Empty', diskSizeGB: 1 };
  await sim.call('PATCH', id('vm', 'a'), {
    tags: { ...vm().tags, policy: 'x' },
    properties: { storageProfile: { dataDisks: [...dataDisks, theirs] } },
  });
  setNode(LIVE);
  sim.inject({ method: 'PATCH', path: /virtualMachines/, failure: 'LostReply', skip: 2 });
  await succeed(UPDATE, NO_DRIFT);
  expect(dataDisks.map(({ name, lun, diskSizeGB }) => [name, lun, diskSizeGB])).toEqual([
    ['a-datadisk0', 0, 16],
    ['theirs', 1, 1],
    ['a-datadisk1', 2, 4],
  ]);
  expect([vm().tags, disk('a-datadisk1').tags, actions(bench)]).toMatchObject([
    { env: 'prod', policy: 'x' },
    { 'cloudctl-vm': 'sandbox/a' },
    [],
  ]);
});

test.runIf(IS_FULL)('a new volume gets the disk that was kept for it', async () => {
  const { make, setNode, succeed, attached } = await dayTwo();
  await make({ ...BEFORE, cleanup_data_disks: false });
  const first = attached();
  await succeed('-y -d -m site.map');
  await make({});
  setNode(BEFORE);
  await succeed(UPDATE, NO_DRIFT);
  expect(attached()).toEqual(first);
});

test.runIf(IS_FULL)('a VM of an older size is restarted for a larger disk', async () => {
  const bench = await dayTwo();
  const old = { size: 'Standard_A2_v2', image: 'my-centos-base' };
  await bench.make({ ...old, ...BEFORE });
  bench.setNode({ ...old, ...LIVE });
  expect((await bench.call(UPDATE)).json.a).toMatchObject({ restarted: true });
  expect(actions(bench)).toEqual(['deallocate', 'start']);
  await bench.succeed(NO_DRIFT);
});

test.runIf(IS_FULL)(
  'a stopped VM, which hides the sizes of its disks, is updated and stays stopped',
  async () => {
    const bench = await dayTwo();
    await bench.make(BEFORE);
    await bench.succeed('-y -a stop a');
    bench.setNode({ volumes: [{ size: 16 }] });
    await bench.succeed(UPDATE);
    expect(bench.disk('a-datadisk0').properties.diskSizeGB).toBe(16);
    bench.setNode(RESIZED);
    await bench.succeed(UPDATE);
    expect([sizeOf(bench), await bench.power()]).toEqual([RESIZED.size, 'deallocated']);
  },
);

test.runIf(IS_FULL)('a VM that salt-cloud made is updated', async () => {
  const bench = await dayTwo();
  await bench.seedSaltVm({ env: 'test' });
  bench.setNode({ ...RESIZED, allocate_public_ip: true });
  await bench.succeed(UPDATE, NO_DRIFT);
  expect([sizeOf(bench), bench.attached().length, bench.vm().tags.env]).toEqual([RESIZED.size, 2, 'prod']);
});

test('if Azure has no room for the new size, the VM runs with the old one until the next try', async () => {
  const bench = await dayTwo();
  await bench.make(BEFORE);
  bench.setNode(RESIZED);
  bench.sim.inject({ method: 'POST', path: /start$/, failure: 'AllocationFailed' });
  expect((await bench.call(UPDATE)).stdout).toContain('AllocationFailed');
  expect([sizeOf(bench), await bench.power()]).toEqual(['Standard_B2s_v2', 'running']);
  await bench.succeed(UPDATE, NO_DRIFT);
});

test('what cannot be done is refused before any change', async () => {
  const { make, setNode, refusal, seed, succeed } = await dayTwo({
    quotas: { cores: 7, standardBsv2Family: 2 },
  });
  await seed.disk('stray');
  await make(BEFORE);
  const beside = (volume) => ({ volumes: [{ size: 8 }, volume] });
  for (const [node, reason] of [
    [{ volumes: [{ size: 4 }] }, 'a disk is never shrunk'],
    [{ volumes: [] }, 'a disk is never removed'],
    [{ volumes: [{ size: 5000 }] }, 'only while it is detached'],
    [{ size: 'Standard_None' }, 'has no size Standard_None'],
    [{ size: 'Standard_D8s_v5' }, 'this run needs 6 more'],
    [{ size: 'Standard_D2ps_v5' }, 'is Arm64'],
    [{ size: 'Standard_D2s_v6' }, 'has only NVMe disks'],
    [{ size: 'Standard_A2_v2' }, 'takes no premium OS disk'],
    [{ volumes: [{}, {}, {}, {}, {}] }, 'takes at most 4 data disks'],
    [beside('stray'), 'nothing shows that cloudctl made it'],
    [beside({ lun: 0 }), 'a-datadisk0 is at lun 0'],
    [beside({ type: 'UltraSSD_LRS' }), 'not made for Ultra disks'],
  ]) {
    setNode({ ...BEFORE, ...node });
    expect(await refusal(UPDATE)).toContain(reason);
  }
  setNode({ ...BEFORE, size: 'Standard_D2s_v5' });
  await succeed(UPDATE);
});

test('protect and the tasks of an update are never dropped for lack of room', async () => {
  const { make, setNode, refusal, succeed, vm, writes } = await dayTwo();
  setNode({ tags: manyTags(42), protect: true });
  expect(await refusal(APPLY)).toContain("a VM with 'protect' can have 41 tags");
  const node = { tags: manyTags(41), protect: true, cleanup_vhds: false };
  await make(node);
  setNode({ ...node, size: 'Standard_D2s_v5' });
  await succeed(UPDATE);
  const marks = writes().flatMap(({ path, body }) => (path.endsWith('/a') && body.tags) || []);
  const unfinished = marks.filter((tags) => tags['cloudctl-unfinished']);
  expect(new Set(marks.map((tags) => tags['cloudctl-protect']))).toEqual(new Set(['true']));
  expect(new Set(unfinished.map((tags) => tags['cloudctl-remaining']))).toEqual(new Set(['update']));

  const own = Object.entries(vm().tags).filter(([name]) => !/^cloudctl-(map|site|undeployed)/.test(name));
  vm().tags = { ...Object.fromEntries(own), ...manyTags(41 + 50 - own.length) };
  const noRoom = 'no room for cloudctl-protect and cloudctl-remaining; remove 2 of its other tags';
  setNode(node);
  expect(await refusal(UPDATE)).toContain(noRoom);
  expect(await refusal(`${UPDATE} --no-precheck`)).toContain(noRoom);
});

// The writes are: the mark, the tags, deallocate, the disk's size, the VM's size, start, the new disk, its tags, and the mark.
test.each(sized([1, 2, 3, 4, 5, 6, 7, 8, 9], [5]))(
  'a plain run finishes an update that was killed at write %i',
  async (number) => {
    const bench = await dayTwo({ disksGetVmTags: false });
    await bench.make(BEFORE);
    const [first] = bench.attached();
    bench.setNode(RESIZED);
    expect(await bench.kill(UPDATE, nthWrite(number))).toBe(true);
    await bench.succeed(APPLY, NO_DRIFT);
    expect([await bench.power(), bench.attached()[0], bench.live()]).toEqual([
      'running',
      first,
      ['a', 'a-datadisk0', 'a-datadisk1', 'a-iface0', 'a_OsDisk'],
    ]);
    expect(bench.disk('a-datadisk1').tags['cloudctl-vm']).toBe('sandbox/a');
  },
);
