// What would keep these VMs from all being updated. It only reads.
import { CloudError, SettingError, type Context, type Obstacle, type PlannedUpdate } from 'cloudctl/driver';
import type { Account } from '../create/account.ts';
import { readFromLists, type ExistingResources } from '../create/existing.ts';
import type { AzureMachine } from '../machine.ts';
import { remarkedTags } from '../marks.ts';
import { normalLocation } from '../settings/shared.ts';
import type { VmSettings } from '../settings/vm.ts';
import { correctedTags } from '../update/tags.ts';
import { findWork, type Work } from '../update/work.ts';
import { quotaObstacles, type Claim } from './quota.ts';
import { capabilityOf, checkSize, findSkuOf } from './sizes.ts';
import { skipCheck, warningOnce } from './skipping.ts';

type Update = PlannedUpdate<VmSettings, AzureMachine>;

interface Verdict {
  readonly problems: readonly SettingError[];
  readonly claim?: Claim;
}

/** The new tags have to fit beside the mark that the VM has during its update. A stopped VM is not marked unfinished. */
function tagProblems({ machine, vm: request }: Update): SettingError[] {
  const { vm, mark = request.mark, power } = machine;
  const unfinished = power !== 'stopped' || machine.mark?.unfinished === true;
  const remaining = unfinished ? (['update'] as const) : undefined;
  try {
    const tags = remarkedTags(vm.tags, vm.id, {
      ...mark,
      protect: request.mark.protect,
      unfinished,
      remaining,
    });
    correctedTags({ ...vm, tags }, machine, request.settings);
    return [];
  } catch (error) {
    if (!(error instanceof CloudError)) throw error;
    return [new SettingError('tags', error.message)];
  }
}

/** The size has to suit the VM as it is, and not as its settings would make it today. */
async function sizeVerdict(
  account: Account,
  existing: ExistingResources,
  { machine, vm: request }: Update,
  { vm, newSize, newDisks }: Work,
  context: Context,
): Promise<Verdict> {
  if (newSize === undefined && newDisks.length === 0) return { problems: [] };
  const { osDisk, dataDisks = [], diskControllerType } = vm.storageProfile ?? {};
  const location = normalLocation(vm.location);
  const isSpot = vm.priority === 'Spot';
  const oldSku = await findSkuOf(account, vm, context);
  const stated = (name: string): string | undefined => oldSku && capabilityOf(oldSku, name);
  const osDiskId = osDisk?.managedDisk?.id;
  const system = osDiskId === undefined ? undefined : await existing.diskToAttach(osDiskId);
  const image = {
    generation: system?.hyperVGeneration,
    architecture: stated('CpuArchitectureType'),
    diskControllers: diskControllerType ?? stated('DiskControllerTypes') ?? (oldSku && 'SCSI'),
  };
  const needs = {
    size: request.settings.size,
    location,
    zone: vm.zones?.[0],
    image,
    osDiskType: system?.sku?.name,
    dataDisks: [...dataDisks, ...newDisks],
    imageDisks: 0,
    nics: machine.nics.map((nic) => ({ isAccelerated: nic?.enableAcceleratedNetworking })),
    isSpot,
    hasTrustedLaunch: vm.securityProfile?.securityType === 'TrustedLaunch',
  };
  const { sku, problems } = await checkSize(account, needs, context);
  if (newSize === undefined) return { problems: problems.filter(({ setting }) => setting === 'volumes') };
  return {
    problems: problems.map(({ message }) => new SettingError('size', message)),
    claim: { vm: request.name, takes: { location, sku, isSpot }, frees: { location, sku: oldSku, isSpot } },
  };
}

export async function precheckUpdates(
  account: Account,
  updates: readonly Update[],
  given: Context,
): Promise<Obstacle[]> {
  const context = warningOnce(given);
  const existing = readFromLists(account.arm, context);
  const check = async (update: Update): Promise<{ obstacles: Obstacle[]; claim: Claim | undefined }> => {
    const work = await findWork(account, existing, update.machine.vm, update.vm, context);
    work.failedLookups.forEach(skipCheck('the disks of the VMs', context));
    const size = await sizeVerdict(account, existing, update, work, context).catch(
      skipCheck(`the sizes of ${normalLocation(work.vm.location)}`, context),
    );
    const problems = [...tagProblems(update), ...work.problems, ...(size?.problems ?? [])];
    const obstacles = problems.map(({ setting, message }) => ({ vms: [update.vm.name], setting, message }));
    return { obstacles, claim: size?.claim };
  };
  const checked = await Promise.all(updates.map(check));
  const claims = checked.flatMap(({ claim }) => claim ?? []);
  return [
    ...checked.flatMap(({ obstacles }) => obstacles),
    ...(await quotaObstacles(account.arm, claims, context)),
  ];
}
