import type { Context, Obstacle, PlannedUpdate } from 'cloudctl/driver';
import { withExtra } from '../create/extra.ts';
import { blameSetting, resolveNetworking } from '../create/spec.ts';
import { requireAttachable } from '../data-volumes/kept.ts';
import type { Comparison } from '../drift/comparison.ts';
import { flavorOf } from '../drift/size-and-image.ts';
import { stateOf, type ServerMachine } from '../machine.ts';
import type { Services } from '../services.ts';
import type { Vm, VmSettings } from '../settings/vm.ts';
import { groupsToGive } from '../update/lists.ts';
import { isOwnResize } from '../update/resize.ts';
import { flavorToGive, lacksFloatingIp } from '../update/update.ts';
import { planVolumes } from '../update/volume-plan.ts';
import { Findings } from './findings.ts';
import { amountOf, type Amounts } from './planned-server.ts';
import { checkDemands, type Demand } from './quota.ts';
import { requireAmong } from './references.ts';

// Why some servers cannot be updated together. This only reads.

type Update = PlannedUpdate<VmSettings, ServerMachine>;

async function checkResize(comparison: Comparison): Promise<Amounts> {
  const { server, context } = comparison;
  const wanted = await flavorToGive(comparison);
  if (!wanted || isOwnResize(server)) return {};
  const actual = await flavorOf(comparison, server, context);
  const growth = (field: string): number => amountOf(wanted[field]) - amountOf(actual[field]);
  return { cores: growth('vcpus'), 'MB of RAM': growth('ram') };
}

async function checkVolumes(comparison: Comparison, vm: Vm, findings: Findings): Promise<Amounts> {
  const { lookups, context } = comparison;
  const { grown, added, named } = await planVolumes(comparison, { vm: vm.name, site: vm.mark.site });
  for (const { volume, entry } of named)
    if (volume['status'] === 'in-use' && volume['multiattach'] !== true)
      findings.add(
        vm,
        `volume '${volume.name || volume.id}' is attached to another server`,
        entry ? 'block_device_mapping_v2' : 'volumes',
      );
  const sizes: number[] = [];
  for (const [{ source, sourceId, size, device }, kept] of added) {
    if (kept) {
      await requireAttachable(comparison, kept, context);
      continue;
    }
    sizes.push(size ?? 0);
    const type = device['volume_type'];
    if (typeof type === 'string')
      await blameSetting(
        'block_device_mapping_v2',
        requireAmong('volume type', type, lookups.volumeTypes.get(context)),
      );
    if (source === 'image')
      await blameSetting('block_device_mapping_v2', lookups.image.get(context, sourceId ?? ''));
  }
  const growth = Array.from(grown, ([volume, size]) => size - (volume.size ?? size));
  return { volumes: sizes.length, 'GB of volumes': [...sizes, ...growth].reduce((a, b) => a + b, 0) };
}

async function checkNetwork(comparison: Comparison, machine: ServerMachine): Promise<void> {
  await groupsToGive(comparison);
  if (await lacksFloatingIp(comparison, machine))
    await resolveNetworking(comparison, comparison.settings, [], comparison.context);
}

export async function precheckUpdates(
  services: Services,
  updates: readonly Update[],
  context: Context,
): Promise<Obstacle[]> {
  const findings = new Findings(context);
  const check = async ({ machine, vm }: Update): Promise<Demand> => {
    const { server } = machine;
    if (server.locked) findings.add(vm, 'it is locked');
    if (machine.power === 'other' && !isOwnResize(server)) findings.add(vm, `it is ${stateOf(server)}`);
    if (vm.settings.instance_id !== undefined) return { vm, takes: {} };
    const comparison = { ...services, ...withExtra(vm.settings), server, context };
    const onError = (error: unknown): undefined => findings.lookupFailed(error, vm);
    const [compute, storage] = await Promise.all([
      checkResize(comparison).catch(onError),
      checkVolumes(comparison, vm, findings).catch(onError),
      checkNetwork(comparison, machine).catch(onError),
    ]);
    return { vm, takes: { ...compute, ...storage } };
  };
  await checkDemands({ ...services, findings, context }, await Promise.all(updates.map(check)));
  return findings.obstacles;
}
