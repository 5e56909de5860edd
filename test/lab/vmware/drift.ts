// How a finished VM differs from its settings.
import { expect, test } from 'vitest';
import { card, vcenter } from './vcenter.ts';

const PLAN = '--plan --detailed-exitcode';

function byName({ steps }, field) {
  return Object.fromEntries(steps.map((step) => [step.name, step[field]]));
}

/** The exit code, and each drift as a line. */
async function driftOf({ apply }, nodes) {
  const { code, json, stderr } = await apply(nodes, PLAN);
  expect(stderr).not.toContain('cannot tell');
  const lines = json.steps.flatMap(({ name, drift: found = [] }) =>
    found.map(({ setting, actual, configured }) => `${name}: ${setting} is ${actual}, not ${configured}`),
  );
  return [code, ...lines];
}

export function drift() {
  test('--plan shows drift in size, guest id and source, and only that', async () => {
    const { site, tap, admin, apply, act } = await vcenter({ num_cpus: 2, memory: '1GB' });
    const empty = { clonefrom: null, image: 'centos64Guest', datastore: 'LocalDS_0' };
    await apply({
      same: {},
      resized: {},
      rebased: {},
      renamed: { clonefrom: 'golden' },
      forked: { clonefrom: 'golden' },
      empty,
    });
    await act('stop', 'resized');
    await admin.reconfigure('/DC0/vm/resized', '<numCPUs>4</numCPUs><memoryMB>512</memoryMB>');
    await act('start', 'resized');
    await admin.call(
      'Rename_Task',
      'VirtualMachine',
      await admin.id('/DC0/vm/golden'),
      '<newName>silver</newName>',
    );
    const nodes = {
      same: { clonefrom: '/DC0/vm/template', memory: 1024, image: 'ignoredGuest' },
      resized: {},
      rebased: { clonefrom: 'windows' },
      renamed: { clonefrom: 'silver', num_cpus: null, memory: null },
      forked: { clonefrom: 'silver', instant_clone: true, num_cpus: 8 },
      empty: { ...empty, image: 'debian10_64Guest' },
    };
    tap.calls.length = 0;
    const { code, json } = await site
      .write({ 'site.map': { vm: nodes } })
      .run('-m site.map --plan --detailed-exitcode');
    expect([code, byName(json, 'drift')]).toEqual([
      2,
      {
        resized: [
          { setting: 'num_cpus', configured: '2', actual: '4', fix: 'restart' },
          { setting: 'memory', configured: '1024 MB', actual: '512 MB', fix: 'restart' },
        ],
        rebased: [{ setting: 'clonefrom', configured: 'windows', actual: 'template', fix: 'replace' }],
        empty: [
          { setting: 'image', configured: 'debian10_64Guest', actual: 'centos64Guest', fix: 'restart' },
        ],
      },
    ]);
    // A listing tries the mark's path on one VM first, and a VM of another size is asked whether it has hot-add.
    const ofOne = tap
      .argsOf('RetrievePropertiesEx')
      .filter(({ specSet }) => specSet.objectSet.obj.startsWith('vm-'));
    expect(new Set(ofOne.map(({ specSet }) => specSet.objectSet.obj)).size).toBe(2);
  });

  test('a new VM has no drift, and each setting that is then changed is named', async () => {
    const bench = await vcenter();
    const made = {
      num_cpus: 4,
      cores_per_socket: 2,
      cpu_hot_add: true,
      mem_hot_add: false,
      annotation: 'a web server',
      extra_config: { 'guestinfo.token': 'old-token', 'disk.EnableUUID': true, 'log.keepOld': 5, gone: null },
      devices: {
        disk: { 'disk-202-0': { size: 20.3 }, data: { size: 5, mode: 'independent_persistent' } },
        network: {
          ...card('192.0.2.5', { mac: '00:50:56:00:00:0A' }).network,
          back: { name: 'DC0_DVPG0', switch_type: 'distributed', adapter_type: 'e1000e' },
        },
      },
    };
    expect((await bench.apply({ web1: made })).code).toBe(0);
    expect(await driftOf(bench, { web1: made })).toEqual([0]);
    const changed = {
      ...made,
      cores_per_socket: 4,
      cpu_hot_add: false,
      annotation: 'a database',
      extra_config: { 'guestinfo.token': 'new-token', 'guestinfo.role': 'db', 'log.keepOld': 6 },
      devices: {
        disk: { 'disk-202-0': { size: 30 }, data: { size: 5, mode: 'dependent' }, logs: { size: 20.3 } },
        network: {
          ...card('192.0.2.6', { mac: '00:50:56:00:00:0B' }).network,
          back: { name: 'VM Network', switch_type: 'standard', adapter_type: 'vmxnet3' },
        },
      },
    };
    expect(await driftOf(bench, { web1: changed })).toEqual([
      2,
      'web1: cores_per_socket is 2, not 4',
      'web1: cpu_hot_add is true, not false',
      'web1: devices.disk.disk-202-0.size is 20.3 GB, not 30 GB',
      'web1: devices.disk.data.mode is independent_persistent, not persistent',
      'web1: devices.disk.logs is missing or different, not as configured',
      'web1: devices.network.ethernet-0.mac is 00:50:56:00:00:0A, not 00:50:56:00:00:0B',
      'web1: devices.network.ethernet-0.ip is 192.0.2.5, not 192.0.2.6',
      'web1: devices.network.back.name is DC0_DVPG0, not VM Network',
      'web1: devices.network.back.switch_type is distributed, not standard',
      'web1: devices.network.back.adapter_type is e1000e, not vmxnet3',
      'web1: annotation is something else, not what is configured now',
      'web1: extra_config.guestinfo.token is something else, not what is configured now',
      'web1: extra_config.guestinfo.role is unset, not what is configured now',
      'web1: extra_config.log.keepOld is something else, not what is configured now',
    ]);
  });

  test('what vSphere, the guest or others do by themselves is no drift', async () => {
    const bench = await vcenter({ customization: false });
    const { admin, apply } = bench;
    const options = { 'guestinfo.userdata': 'packages: []', 'disk.EnableUUID': true };
    const disksOf = (...disks) => Object.fromEntries(disks.map((disk, n) => [`Hard disk ${n + 2}`, disk]));
    const independent = { size: 2, mode: 'independent_persistent' };
    const disk = disksOf(independent, { size: 2 }, { size: 7 });
    const network = { 'Network adapter 2': { name: 'VM Network' } };
    await apply({ web1: { annotation: 'a web server', extra_config: options, devices: { disk, network } } });
    await admin.reconfigure('/DC0/vm/web1', '<annotation>a web server\nLast backup: today</annotation>');
    await admin.setOption('/DC0/vm/web1', 'guestinfo.userdata', '---');
    await admin.setOption('/DC0/vm/web1', 'disk.EnableUUID', 'TRUE');
    // The simulator keeps the labels that it is sent. vSphere would have made that VM of these settings too.
    const web1 = {
      annotation: 'a web server',
      extra_config: { ...options, 'mem.hotadd': 'yes' },
      devices: {
        disk: { data: { size: 2 }, 'Hard disk 4': independent },
        network: { back: { name: '/DC0/network/VM Network', ip: '192.0.2.5', subnet_mask: '255.255.255.0' } },
      },
    };
    expect(await driftOf(bench, { web1 })).toEqual([0]);
  });

  test('the settings that salt-cloud passed over are no drift on a VM that it made', async () => {
    const bench = await vcenter();
    await bench.apply({ web1: { cpu_hot_add: true, devices: { disk: { data: { size: 2 } } } } });
    await bench.admin.setOption('/DC0/vm/web1', 'cloudctl.mark', 'none');
    const nodeOf = (size) => ({
      cpu_hot_add: false,
      devices: {
        disk: { data: { size, mode: 'independent_persistent' } },
        network: { 'ethernet-0': { mac: '00:50:56:00:00:0A' } },
      },
    });
    expect(await driftOf(bench, { web1: nodeOf(2) })).toEqual([0]);
    expect(await driftOf(bench, { web1: nodeOf(3) })).toEqual([
      2,
      'web1: devices.disk.data.size is 2 GB, not 3 GB',
    ]);
  });

  test('a card on an NSX segment is compared by the name of that', async () => {
    const bench = await vcenter({ datacenter: 'DC0', customization: false }, { flags: ['-estate'] });
    const on = (name) => ({ web1: { devices: { network: { 'ethernet-0': { name } } } } });
    expect((await bench.apply(on('DC0_NSX0'))).code).toBe(0);
    // The simulator does not count a segment among a VM's networks.
    const segment = `<ManagedObjectReference type="OpaqueNetwork">${await bench.admin.id('/DC0/network/DC0_NSX0')}</ManagedObjectReference>`;
    bench.tap.rewrite((text) =>
      text.includes('>config.hardware.device<')
        ? text.replace(/<name>network<\/name><val[^>]*>/, `$&${segment}`)
        : text,
    );
    expect(await driftOf(bench, on('DC0_NSX0'))).toEqual([0]);
    expect(await driftOf(bench, on('VM Network'))).toEqual([
      2,
      'web1: devices.network.ethernet-0.name is DC0_NSX0, not VM Network',
    ]);
  });

  test('a small map reads only its own VMs, and a large one takes no more requests as it grows', async () => {
    const bench = await vcenter(
      { devices: { disk: { data: { size: 1 } } }, extra_config: { 'guestinfo.role': 'web' } },
      { flags: ['-vms', '73'] },
    );
    const requestsFor = async (count) => {
      bench.tap.calls.length = 0;
      const names = Array.from({ length: count }, (_, n) => `DC0_C0_RP0_VM${n + 3}`);
      expect(await driftOf(bench, names)).toHaveLength(1 + 2 * count);
      return bench.tap.calls.filter(({ body }) =>
        /<pathSet>config\.(?:hardware\.device|extraConfig)</.test(body),
      );
    };
    const ofDevices = (await requestsFor(3)).filter(({ body }) => body.includes('hardware.device'));
    expect(ofDevices.map(({ args }) => args.specSet.objectSet.obj.slice(0, 3))).toEqual([
      'vm-',
      'vm-',
      'vm-',
    ]);
    expect(await requestsFor(70)).toHaveLength((await requestsFor(55)).length);
  });
}
