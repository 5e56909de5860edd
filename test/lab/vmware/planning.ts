// --plan, and the check that a run makes before its first create.
import { expect, test } from 'vitest';
import { answer, fault } from './tap.ts';
import { card, vcenter } from './vcenter.ts';

/** A search of a datastore only reads, but is a task, which has to be waited for. */
const READS =
  /^(?:Retrieve\w+|Log(?:in|out)|Create(?:\w+View|Filter|PropertyCollector)|GetCustomizationSpec|SearchDatastore_Task|ModifyListView|WaitForUpdatesEx)$/;
const LINKED = { snapshot: { disk_move_type: 'createNewChildDiskBacking' } };

function nodesOf(count, settings = {}) {
  return Object.fromEntries(Array.from({ length: count }, (_, n) => [`web${n}`, settings]));
}

function byName({ steps }, field) {
  return Object.fromEntries(steps.map((step) => [step.name, step[field]]));
}

/** Has every datastore show `state`, which a test can change, and the sources' disks of 10 GB be thick or thin. */
function fakeStorage(tap, state) {
  tap.on('RefreshDatastore', () => answer());
  tap.rewrite((text) =>
    text
      .replace(/<freeSpace>-?\d+/g, `<freeSpace>${state.gigabytes * 2 ** 30}`)
      .replaceAll('<type>OTHER<', `<type>${state.type}<`)
      .replace(/<thinProvisioned>\w+/g, `<thinProvisioned>${state.thin}`),
  );
}

export function planning() {
  test('--plan tells every problem of a VM at its line, and changes nothing', async () => {
    const { site, tap } = await vcenter();
    site.write({
      'site.map': `vm:
  - sound
  - names:
      clonefrom: gone
      host: nohost
      resourcepool: nopool
      folder: nofolder
      datastore: nostore
      customization_spec: nospec
      devices: {network: {second: {name: nonet}}}
  - hardware:
      devices: {disk: {disk-202-0: {size: 5}, data: {}}}
  - linked:
      snapshot: {disk_move_type: createNewChildDiskBacking}
  - later:
      clonefrom: sound
      instant_clone: True
      requires: [sound]
  - astray:
      clonefrom: sound
      datastore: nostore
`,
    });
    const { code, json } = await site.run('-m site.map --plan');
    const problems = (name) => byName(json, 'reason')[name]?.split('\n');
    const at = (line, text) => expect.stringMatching(new RegExp(`site.map:${line}:\\d+: .*${text}`));
    expect([code, json.halted, problems('sound'), problems('later')]).toEqual([
      1,
      true,
      undefined,
      undefined,
    ]);
    expect(problems('names')).toEqual([
      at(4, "no VM or template 'gone'"),
      at(5, "no host 'nohost'"),
      at(6, "no resource pool 'nopool'"),
      at(7, "no folder 'nofolder'"),
      at(8, "no datastore 'nostore'"),
      at(10, "no network 'nonet'"),
      at(9, "no customization_spec 'nospec'"),
    ]);
    expect([problems('hardware'), problems('linked'), problems('astray')]).toEqual([
      [at(12, 'cannot shrink'), at(12, 'needs a size')],
      [at(14, 'needs a snapshot')],
      [at(21, "no datastore 'nostore'")],
    ]);
    expect((await site.call('-m site.map -P -y')).json.sound.Error).toMatch(/^not started/);
    expect(tap.calls.map(({ method }) => method).filter((method) => !READS.test(method))).toEqual([]);
  });

  test('what the user may not read, or what only a coming source can settle, is no obstacle', async () => {
    const { tap, apply } = await vcenter({}, { flags: ['-estate'] });
    tap.on('GetCustomizationSpec', () => fault('NoPermission', 'Permission denied.'));
    const { code, stderr } = await apply(
      {
        base: { customization_spec: 'vcsim-linux' },
        // Both datacenters have this network.
        web1: { clonefrom: 'base', cluster: null, devices: card(undefined), requires: ['base'] },
      },
      '--plan',
    );
    expect([code, stderr]).toEqual([
      0,
      expect.stringContaining('not everything could be checked: NoPermission'),
    ]);
  });

  test('more VMs take no more requests, and their creates ask for nothing again', async () => {
    const { tap, apply } = await vcenter({
      customization_spec: 'vcsim-linux',
      datastore: 'LocalDS_0',
      devices: card(undefined),
    });
    const requestsFor = async (count) => {
      tap.calls.length = 0;
      const lost = Object.entries(nodesOf(count)).map(([name]) => [
        `lost-${name}`,
        { clonefrom: 'gone', customization_spec: 'gone' },
      ]);
      await apply({ ...nodesOf(count), ...Object.fromEntries(lost) }, '--plan');
      return tap.calls.length;
    };
    expect(await requestsFor(30)).toBe(await requestsFor(3));
    tap.calls.length = 0;
    expect((await apply(nodesOf(2))).code).toBe(0);
    const asked = (path) => tap.calls.filter(({ body }) => body.includes(`<pathSet>${path}<`)).length;
    expect([
      ...['config.version', 'parentVApp', 'network'].map(asked),
      tap.count('GetCustomizationSpec'),
    ]).toEqual([1, 1, 1, 1]);
  });

  test('only thick disks that cannot fit on VMFS are an obstacle', async () => {
    const { tap, admin, apply } = await vcenter();
    await admin.call(
      'CreateSnapshot_Task',
      'VirtualMachine',
      await admin.id('/DC0/vm/template'),
      '<name>base</name>',
    );
    const usual = { gigabytes: 25, type: 'VMFS', thin: false };
    const state = { ...usual };
    fakeStorage(tap, state);
    const verdict = async (nodes, change) => {
      Object.assign(state, usual, change);
      const { json, stderr } = await apply(nodes, '--plan');
      return (json.steps[0].reason ?? stderr).match(/the datastore.*/)?.[0];
    };
    const has = "the datastore 'LocalDS_0' has 25 GB free, and";
    const warning = `${has} the new VMs may come to take 30.1 GB of it`;
    const data = (more) => ({ devices: { disk: { data: { size: 30, ...more } } } });
    const grown = { devices: { disk: { 'disk-202-0': { size: 26 } } } };

    expect(await verdict(nodesOf(2))).toBeUndefined();
    expect(await verdict(nodesOf(3))).toBe(`${has} the thick disks of 3 new VMs take 30 GB`);
    expect(await verdict(nodesOf(1, grown))).toBe(`${has} its thick disks take 26 GB`);
    expect(await verdict(nodesOf(3), { thin: true })).toBe(warning);
    expect(await verdict(nodesOf(3), { type: 'vsan' })).toBe(warning);
    expect(await verdict(nodesOf(3, LINKED))).toBeUndefined();
    expect(
      await verdict(nodesOf(3, { clonefrom: 'golden', instant_clone: true, ...data() })),
    ).toBeUndefined();
    expect(await verdict(nodesOf(1, { ...LINKED, ...data() }))).toBe(`${has} its thick disks take 30 GB`);
    expect(await verdict(nodesOf(1, { ...LINKED, ...data({ thin_provision: true }) }))).toContain(
      'may come to take',
    );

    // Room that was freed a moment ago counts, and so may what a running clone has taken.
    tap.on('RefreshDatastore', () => ((state.gigabytes = 40), answer()), 1);
    expect(await verdict(nodesOf(3))).toBeUndefined();
    const slow = apply({ slow: { extra_config: { 'lab.hold': 'absent' } } });
    await admin.held('slow');
    expect(await verdict(nodesOf(3))).toBe(warning);
    await admin.release('slow');
    await slow;
  });

  test('a datastore cluster has the room of all its members', async () => {
    const { tap, admin, apply } = await vcenter(
      { datacenter: 'DC0', datastore: 'DC0_POD0' },
      { flags: ['-estate'] },
    );
    for (const name of ['LocalDS_0', 'LocalDS_1'])
      await admin.move(`/DC0/datastore/${name}`, 'Datastore', '/DC0/datastore/DC0_POD0', 'StoragePod');
    fakeStorage(tap, { gigabytes: 21, type: 'VMFS', thin: false });
    expect((await apply(nodesOf(4), '--plan')).code).toBe(0);
    expect((await apply(nodesOf(5), '--plan')).json.steps[0].reason).toContain(
      "the datastore cluster 'DC0_POD0' has 42 GB free, and the thick disks of 5 new VMs take 50 GB",
    );
  });
}
