import { describe, expect, test, vi } from 'vitest';
import { azure } from './bench.ts';
import { CREATE_STEPS, DELETE_STEPS, EVERYTHING, PARTS } from './steps.ts';

test('a VM that is whole has these parts', async () => {
  const { site, live } = await azure(EVERYTHING);
  await site.call('-p vm web1');
  expect(live()).toEqual(PARTS);
});

describe("a create's failure", () => {
  test("of an operation keeps Azure's code, and the reserved NIC is waited for", async () => {
    const { site, sim, live } = await azure(
      { ...EVERYTHING, network_resource_group: 'shared-net', network: 'hub', subnet: 'apps' },
      { nicReservedSeconds: 2 },
    );
    sim.inject({ method: 'PUT', path: CREATE_STEPS.VM, failure: 'AllocationFailed' });
    const { json, stderr } = await site.call('-p vm web1');
    expect([json.web1.Error, live()]).toEqual([
      expect.stringMatching(/^create failed: AllocationFailed: [^\n]+$/),
      [],
    ]);
    expect(stderr).toContain('keeps a NIC reserved');
  });

  test("to fit the image on the disk is Azure's own refusal, at once", async () => {
    const { site, live } = await azure({ os_disk_size_gb: 10 });
    expect([(await site.call('-p vm web1')).json.web1.Error, live()]).toEqual([
      expect.stringMatching(/^create failed: OperationNotAllowed: .*\[osDisk.diskSizeGB\]/),
      [],
    ]);
  });

  test('names by id what its undo could not remove', async () => {
    const { site, sim } = await azure(EVERYTHING);
    sim.inject({ method: 'PUT', path: CREATE_STEPS.extension, failure: 'VMExtensionProvisioningError' });
    sim.inject({ method: 'DELETE', path: DELETE_STEPS.NIC, failure: 'ScopeLocked' });
    const { Error: text } = (await site.call('-p vm web1')).json.web1;
    expect(text).toMatch(/^create failed: VMExtensionProvisioningError/);
    expect(text.match(/(?<=^Left behind: )\S+/gm).toSorted()).toEqual(sim.ids());
    expect(sim.ids()).toHaveLength(3);
  });

  test('to get an address removes the VM', async () => {
    const { site, live } = await azure(
      { ...EVERYTHING, wait_for_ip_timeout: 1 },
      { addressDelaySeconds: 1000 },
    );
    expect([(await site.call('-p deploying web1')).json.web1.Error, live()]).toEqual([
      expect.stringMatching(/^wait for IP failed/),
      [],
    ]);
  });

  test('when another run gets the name first leaves that VM whole', async () => {
    const { site, live } = await azure({ allocate_public_ip: true }, { operationSeconds: 1 });
    const runs = await Promise.all([site.call('-p vm web1'), site.call('-p vm web1')]);
    expect(runs.map(({ code }) => code).toSorted()).toEqual([0, 1]);
    expect(live()).toEqual(['web1', 'web1-iface0', 'web1-iface0-ip', 'web1_OsDisk']);
  });
});

test('an interrupt while the VM is being made removes all of it', async () => {
  const { site, sent, live } = await azure(EVERYTHING, { operationSeconds: 1 });
  const interrupt = new AbortController();
  const run = site.call('-p vm web1', { signal: interrupt.signal });
  await vi.waitUntil(() => sent('/virtualMachines/web1'), { timeout: 60_000 });
  interrupt.abort(new Error('interrupted'));
  expect(await run).toMatchObject({ code: 130, json: { web1: { Error: 'interrupted during create' } } });
  expect(live()).toEqual([]);
});

test.each([
  'SubscriptionRequestsThrottled',
  'RetryableError',
  'AnotherOperationInProgress',
  'ComputeThrottled',
  'InternalServerError',
  'Html',
  'Reset',
  'LostReply',
  'LostOperation',
  'ExpiredAuthenticationToken',
])('%s at every write does not fail the create, and doubles nothing', async (failure) => {
  const { site, sim, live } = await azure(EVERYTHING);
  for (const path of Object.values(CREATE_STEPS)) sim.inject({ method: 'PUT', path, failure });
  const { code, stdout } = await site.call('-p vm web1');
  expect([code, live()], stdout).toEqual([0, PARTS]);
});

test('a restart whose reply is lost is not sent again', async () => {
  const { site, sim, seed, writes } = await azure();
  await seed.vm('web1');
  sim.inject({ method: 'POST', path: /restart/, failure: 'LostReply' });
  expect([(await site.call('-y -a reboot web1')).code, writes().length]).toEqual([1, 1]);
});
