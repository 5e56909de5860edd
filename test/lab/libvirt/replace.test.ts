import { expect, test } from 'vitest';
import { sized } from '../size.ts';
import { changingSite } from './changing-site.ts';
import { defineDomain, fileLike, fill, firstByte, makeVolume, POOL, useHypervisor } from './hypervisor.ts';

const lab = useHypervisor();
const isFull = sized(true, false);
const NEXT = { image: 'next.qcow2' };
const WHOLE = ['next.qcow2', 'web1', 'web1-seed.iso', 'web1.data-0.qcow2', 'web1.qcow2'];

/** A running VM whose data disk starts with a 9, and which `-d` would delete. */
async function made(more = {}) {
  const tier = await changingSite(lab, { volumes: [{ size: 1 }], cleanup_data_disks: true, ...more });
  await Promise.all([tier.run('-y'), makeVolume(lab, NEXT.image)]);
  const disk = await fileLike(lab, /data-0/);
  await lab.virsh('destroy', 'web1');
  await fill(lab, disk, 9);
  await lab.virsh('start', 'web1');
  return Object.assign(tier, { disk });
}

async function expectReplaced({ disk }, hint) {
  const xml = await lab.virsh('dumpxml', 'web1');
  expect(
    [await lab.added(), await firstByte(lab, disk), xml.includes(disk), xml.includes(`${POOL}/next.qcow2`)],
    hint,
  ).toEqual([WHOLE, 9, true, true]);
}

test('the new VM gets the data disk and the MAC address, and a later -d deletes the disk', async () => {
  const tier = await made({ networks: { network: 'default', mac: '52:54:00:12:34:56' } });
  expect((await tier.change(NEXT).run('--replace --plan')).json.steps).toMatchObject([
    { action: 'replace', disks: { reattached: [tier.disk], kept: [] } },
  ]);
  await tier.run('--replace -y');
  expect(tier.calls[0]).toBe('shut down');
  await expectReplaced(tier);
  await tier.hasNoDrift();
  await tier.run('-d -y');
  expect(await lab.added()).toEqual(['next.qcow2']);
});

test('what would fail the create, or strand data, is found before the destroy', async () => {
  const tier = await made();
  for (const [settings, reason] of [
    [{ image: 'none.qcow2' }, 'no active pool has a volume'],
    [{ volumes: [{ size: 2 }] }, 'run --update first'],
    [{ volumes: [{ size: 1, name: 'other' }] }, 'would be blank'],
    [
      { volumes: [{ size: 1 }, { volume: await fileLike(lab, /^web1-\w+\.qcow2/) }] },
      'is deleted with the old VM',
    ],
  ])
    expect(await tier.change(settings).refused('--replace web1 -y')).toContain(reason);
  const damaged = { image: './image.raw', image_checksum: '0'.repeat(64) };
  tier.site.write({ 'image.raw': Buffer.alloc(2 ** 20, '55aa', 'hex') });
  expect(await tier.change(damaged).refused('--replace -y')).toContain('image_checksum says');
});

test.runIf(isFull)('a create that fails spares the disk, and a plain run then attaches it', async () => {
  const tier = await made({ on_failure: 'destroy' });
  await tier.change({ ...NEXT, networks: { bridge: 'nowhere' } }).run('--replace -y', 1);
  expect(await lab.added()).toEqual(['next.qcow2', 'web1.data-0.qcow2']);
  await tier.change(NEXT).run('-y');
  await expectReplaced(tier);
});

test('after kill -9 at each change, the same command finishes the replacement', async () => {
  const met = [];
  for (let nth = sized(1, 4); nth <= sized(Infinity, 7); nth += sized(1, 3)) {
    const tier = (await made()).change(NEXT);
    const at = await tier.way.killAt(nth, tier.site, '-m site.map --replace -y');
    await tier.run('--replace -y');
    await expectReplaced(tier, at);
    await tier.run('-d -y');
    await lab.virsh('vol-delete', `${POOL}/next.qcow2`);
    expect(await lab.added(), at).toEqual([]);
    if (!at) break;
    met.push(at);
  }
  expect(met).toEqual(
    expect.arrayContaining(['delete volume', 'define', ...sized(['shut down', 'undefine', 'start'], [])]),
  );
}, 600_000);

test.runIf(isFull)('a disk with no entry stays, even after a -d that was killed', async () => {
  const tier = await made();
  expect(await tier.way.killAt(2, tier.site, '-m site.map -d -y')).toBe('power off');
  expect((await tier.change({ volumes: [] }).run('--replace --plan')).json.steps[0].disks).toMatchObject({
    kept: [tier.disk],
    reattached: [],
  });
  await tier.run('--replace -y');
  expect(await firstByte(lab, tier.disk)).toBe(9);
});

test.runIf(isFull)('a VM is refused while its newest data is in saved memory, or in a snapshot', async () => {
  const tier = (await made()).change(NEXT);
  await lab.virsh('managedsave', 'web1');
  expect(await tier.refused('--replace -y')).toContain('its memory is saved');
  await lab.virsh('managedsave-remove', 'web1');
  await lab.virsh(
    'snapshot-create-as web1 before --disk-only --no-metadata --diskspec vdb,file=/var/lib/libvirt/overlay',
  );
  expect(await tier.refused('--replace -y')).toContain('the newer data of');
});

test.runIf(isFull)(
  "the further disks of salt-cloud's clone stay, and go to the entries that name them",
  async () => {
    const [system, data] = ['a', 'b'].map(
      (letter) => `base-6fa459e${letter}-ee8a-11ca-894e-db77e160355e.qcow2`,
    );
    await Promise.all([makeVolume(lab, system), makeVolume(lab, data, 9)]);
    await defineDomain(lab, 'web1', [system, data], '<description>Cloned from template</description>');
    const tier = await changingSite(lab, { volumes: [{ size: 1 }], cleanup_data_disks: true });
    expect(await tier.refused('--replace -y')).toContain(`the old VM's disk ${data} has no entry`);
    await tier.change({ volumes: [{ volume: data }] }).run('--replace -y');
    expect([await lab.virsh('domblklist', 'web1'), await firstByte(lab, data), await lab.files()]).toEqual([
      expect.stringContaining(data),
      9,
      expect.not.arrayContaining([system]),
    ]);
  },
);
