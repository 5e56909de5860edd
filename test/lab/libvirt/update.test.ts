import { expect, test } from 'vitest';
import { sized } from '../size.ts';
import { changingSite } from './changing-site.ts';
import { defineDomain, fileLike, fill, firstByte, makeVolume, useHypervisor } from './hypervisor.ts';

const lab = useHypervisor();
const isFull = sized(true, false);
const ONE_DISK = { volumes: [{ size: 1 }], cleanup_data_disks: true };
const MORE_DISKS = { volumes: [{ size: 2 }, { size: 1 }] };
const LARGER = { memory: 64, num_cpus: 2 };

async function made(profile = ONE_DISK, options = {}) {
  const tier = await changingSite(lab, profile, options);
  await tier.run('-y');
  return tier;
}

/** Its state, CPUs and memory in MB, and the GB of its data disks, as virsh shows them. */
async function shapeOf(name = 'web1') {
  const stats = await lab.virsh(`domstate ${name}; domstats ${name} --vcpu --balloon --block`);
  const numbers = (pattern, unit) => Array.from(stats.matchAll(pattern), ([, text]) => Number(text) / unit);
  return [
    stats.split('\n')[0],
    ...numbers(/vcpu\.current=(\d+)/g, 1),
    ...numbers(/balloon\.maximum=(\d+)/g, 1024),
    numbers(/capacity=(\d+)/g, 2 ** 30).filter((size) => size === 1 || size === 2),
  ];
}

test('disks are added and enlarged while the VM runs, and CPUs and memory take a restart', async () => {
  const tier = await made();
  expect((await tier.change(MORE_DISKS).run('--update --plan')).json.steps).toMatchObject([
    { action: 'update', restarts: false },
  ]);
  await tier.run('--update -y');
  expect([tier.calls, await shapeOf()]).toEqual([
    ['resize disk', 'create volume', 'attach'],
    ['running', 1, 32, [2, 1]],
  ]);
  expect((await tier.change({ ...MORE_DISKS, ...LARGER }).run('--update -y')).json.web1.restarted).toBe(true);
  expect([tier.calls, await shapeOf()]).toEqual([
    ['shut down', 'define', 'start'],
    ['running', 2, 64, [2, 1]],
  ]);
  await tier.hasNoDrift();
  await tier.run('-d -y');
  expect(await lab.added()).toEqual([]);
});

test('a disk is never shrunk or detached, and hardware that cannot be had stops nothing', async () => {
  const tier = await made();
  for (const [settings, reason] of [
    [{ volumes: [{ size: 0.5 }] }, 'a disk is never shrunk'],
    [{ volumes: [] }, 'a disk is never detached'],
    [{ memory: '4000GB' }, 'the hypervisor has'],
    [{ num_cpus: 999 }, 'its type of machine can have'],
    [{ volumes: [{ size: 1 }, { volume: 'template.qcow2' }] }, 'is attached to template'],
  ])
    expect(await tier.change(settings).refused('--update -y')).toContain(reason);
});

test.runIf(isFull)('a VM that does not start with its new hardware gets the old back', async () => {
  const tier = await made();
  tier.way.failNext = 'start';
  await tier.change(LARGER).run('--update -y', 1);
  expect([tier.calls, await shapeOf()]).toEqual([
    ['shut down', 'define', 'start', 'define', 'start'],
    ['running', 1, 32, [1]],
  ]);
});

test.runIf(isFull)('a guest that does not shut down keeps its power', async () => {
  const tier = await made({}, { obeys: false });
  expect((await tier.change(LARGER).run('--update -y', 1)).stdout).toContain('did not shut down in 0.1 s');
  expect(await shapeOf()).toEqual(['running', 1, 32, []]);
  await tier.run('-a stop force=True -y');
  await tier.run('--update -y');
  expect(await shapeOf()).toEqual(['running', 2, 64, []]);
});

test('after kill -9 at each change, the same command finishes the update', async () => {
  const met = [];
  for (let nth = sized(1, 5); ; nth += sized(1, 2)) {
    const tier = (await made()).change({ ...MORE_DISKS, ...LARGER });
    const at = await tier.way.killAt(nth, tier.site, '-m site.map --update -y');
    await tier.run('--update -y');
    expect(await shapeOf(), at).toEqual(['running', 2, 64, [2, 1]]);
    await tier.hasNoDrift();
    await tier.run('-d -y');
    expect(await lab.added(), at).toEqual([]);
    met.push(at);
    if (!at || (!isFull && at === 'define')) break;
  }
  expect(met).toEqual(
    expect.arrayContaining(
      sized(
        ['shut down', 'resize volume', 'create volume', 'attach', 'define', 'start'],
        ['create volume', 'define'],
      ),
    ),
  );
}, 600_000);

test.runIf(isFull)(
  'after kill -9 at each change of a hot plug, the same command finishes it without a restart',
  async () => {
    for (const [index, step] of [
      'set mark',
      'resize disk',
      'set mark',
      'create volume',
      'attach',
    ].entries()) {
      const tier = (await made()).change(MORE_DISKS);
      const boot = await lab.virsh('domid', 'web1');
      expect(await tier.way.killAt(index + 1, tier.site, '-m site.map --update -y')).toBe(step);
      await tier.run('--update -y');
      expect([await shapeOf(), await lab.virsh('domid', 'web1')], step).toEqual([
        ['running', 1, 32, [2, 1]],
        boot,
      ]);
      await tier.run('-d -y');
      expect(await lab.added(), step).toEqual([]);
    }
  },
  600_000,
);

test.runIf(isFull)('a stopped VM stays stopped, and one whose memory is saved is refused', async () => {
  const tier = await made();
  await lab.virsh('managedsave', 'web1');
  expect(await tier.change({ ...MORE_DISKS, ...LARGER }).refused('--update -y')).toContain(
    'its memory is saved',
  );
  await lab.virsh('managedsave-remove', 'web1');
  await tier.run('--update -y');
  expect(await shapeOf()).toEqual(['shut off', 2, 64, [2, 1]]);
});

test.runIf(isFull)(
  'what would change only at the next start is drift, and is corrected without one',
  async () => {
    const tier = await made();
    await lab.virsh('setmaxmem web1 128M --config; detach-disk web1 vdb --config');
    await tier.run('--update -y');
    expect(tier.calls).toEqual(['attach', 'define']);
    await lab.virsh('destroy', 'web1');
    expect(await shapeOf()).toEqual(['shut off', 1, 32, [1]]);
  },
);

test.runIf(isFull)(
  'a new entry gets the disk that was kept for it, or the volume that it names',
  async () => {
    const tier = await made({ volumes: [{ size: 1 }] });
    await tier.run('-d -y');
    const kept = await fileLike(lab, /data-0/);
    await Promise.all([fill(lab, kept, 9), makeVolume(lab, 'theirs.raw')]);
    await tier.change({ volumes: [] }).run('-y');
    await tier
      .change({ volumes: [{ size: 1 }, { volume: 'theirs.raw' }], cleanup_data_disks: true })
      .run('--update -y');
    expect([tier.calls, await firstByte(lab, kept)]).toEqual([['attach', 'attach'], 9]);
    await tier.run('-d -y');
    expect(await lab.added()).toEqual(['theirs.raw']);
  },
);

test.runIf(isFull)(
  "salt-cloud's clone is updated, with a restart if it has too few slots for its new disks",
  async () => {
    const cloned = 'base-6fa459ea-ee8a-11ca-894e-db77e160355e.qcow2';
    await makeVolume(lab, cloned);
    await defineDomain(lab, 'web1', [cloned], '<description>Cloned from template</description>', 'q35');
    await lab.virsh('start', 'web1');
    const tier = await changingSite(lab, { ...ONE_DISK, image: null, base_domain: 'template' });
    await tier.run('--update -y');
    expect(tier.calls).toEqual(['create volume', 'attach']);
    const volumes = [{ size: 1 }, { size: 1 }, { size: 2 }];
    expect((await tier.change({ volumes }).run('--update -y')).json.web1.restarted).toBe(true);
    expect(await shapeOf()).toEqual(['running', 1, 32, [1, 1, 2]]);
    await tier.run('-d -y');
    expect(await lab.added()).toEqual([]);
  },
);

test.runIf(isFull)('protect and the map are kept in the mark', async () => {
  const tier = await made({ protect: true });
  expect(await lab.virsh('dumpxml', 'web1', '--xpath', '//metadata')).toMatch(/"mapId":/);
  expect(await tier.change({ protect: false }).refused('-d -y')).toContain('protect');
  await tier.run('--update -y');
  await tier.run('-d -y');
  expect(await lab.added()).toEqual([]);
});
