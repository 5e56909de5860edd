import * as z from 'zod';
import { anyObject } from '../api/resources.ts';
import { entriesIn } from '../data-volumes/entries.ts';
import type { Vm } from '../settings/vm.ts';
import type { Findings, Precheck } from './findings.ts';
import { countAllocations, mayNeedFloatingIp, sureToGetFloatingIp } from './floating-demand.ts';
import { amountOf, type Amounts, type PlannedServer, type Unit } from './planned-server.ts';

// Whether the project's quota has room for all the VMs together. Whatever is uncertain counts as nothing.

const absolute = z.object({ limits: z.object({ absolute: anyObject }) });
const usage = z.object({ limit: z.coerce.number(), used: z.number() }).optional();
const details = z.object({ quota: z.object({ port: usage, floatingip: usage }) });

type Quota = z.output<typeof usage>;

/** The keys of each unit among a service's absolute limits. */
const LIMITS = {
  compute: [
    { unit: 'instances', limitKey: 'maxTotalInstances', usedKey: 'totalInstancesUsed' },
    { unit: 'cores', limitKey: 'maxTotalCores', usedKey: 'totalCoresUsed' },
    { unit: 'MB of RAM', limitKey: 'maxTotalRAMSize', usedKey: 'totalRAMUsed' },
  ],
  block_storage: [
    { unit: 'volumes', limitKey: 'maxTotalVolumes', usedKey: 'totalVolumesUsed' },
    { unit: 'GB of volumes', limitKey: 'maxTotalVolumeGigabytes', usedKey: 'totalGigabytesUsed' },
  ],
} as const;

/** The sizes of the volumes that Nova would make. A volume that is made from a snapshot may have no size given. */
function newVolumes({ settings, kept }: PlannedServer): number[] {
  const mapped = entriesIn(settings).filter(({ isNew, position }) => isNew && !kept.has(position));
  const boots = settings.boot_from_volume && settings.boot_volume === undefined;
  return [...mapped.map(({ size }) => size ?? 0), ...(boots ? [settings.volume_size] : [])];
}

/** A server that names no network gets a port on the one that Nova chooses. */
function newPorts({ networks, novaFields }: PlannedServer): number {
  if ('networks' in novaFields) return 0;
  return networks.length === 0 ? 1 : networks.filter((nic) => nic.port === undefined).length;
}

/** How much of each unit a server takes. */
const DEMAND = {
  instances: () => 1,
  cores: ({ flavor }) => amountOf(flavor?.['vcpus']),
  'MB of RAM': ({ flavor }) => amountOf(flavor?.['ram']),
  volumes: (server) => newVolumes(server).length,
  'GB of volumes': (server) => sum(newVolumes(server)),
  ports: newPorts,
} satisfies Record<Unit, (server: PlannedServer) => number>;

/** What one VM takes, and what it gives back first. */
export interface Demand {
  readonly vm: Vm;
  readonly takes: Amounts;
  readonly freed?: Amounts | undefined;
}

function demandOf(server: PlannedServer): Demand {
  const takes = Object.fromEntries(Object.entries(DEMAND).map(([unit, amount]) => [unit, amount(server)]));
  return { vm: server.vm, takes, freed: server.old?.freed };
}

function sum(amounts: readonly number[]): number {
  return amounts.reduce((total, amount) => total + amount, 0);
}

/** A negative limit means that there is no limit. */
function roomIn(quota: Quota): number {
  return quota && quota.limit >= 0 ? Math.max(quota.limit - quota.used, 0) : Infinity;
}

function shortage(unit: string, quota: Quota, wanted: number): string {
  return `the quota of ${quota?.limit} ${unit} has room for ${roomIn(quota)}, and this run needs ${wanted}`;
}

/** One VM does not count on what another frees, since that may be replaced after it. */
function checkRoom(findings: Findings, demands: readonly Demand[], unit: Unit, quota: Quota): void {
  const takers = demands.filter(({ takes }) => (takes[unit] ?? 0) > 0);
  const growth = takers.map(({ takes, freed }) => (takes[unit] ?? 0) - (freed?.[unit] ?? 0));
  // A project that is over its quota cannot take back all that it frees.
  const excess = quota && quota.limit >= 0 ? Math.max(quota.used - quota.limit, 0) : 0;
  const wanted = sum(growth.map((amount) => Math.max(amount > 0 ? amount : amount + excess, 0)));
  if (wanted > roomIn(quota)) for (const { vm } of takers) findings.add(vm, shortage(unit, quota, wanted));
}

async function checkLimits(
  { api, findings, context }: Precheck,
  service: keyof typeof LIMITS,
  demands: readonly Demand[],
): Promise<void> {
  if (!LIMITS[service].some(({ unit }) => demands.some(({ takes }) => (takes[unit] ?? 0) > 0))) return;
  const figures = (await api.fetch(service, 'limits', absolute, context)).limits.absolute;
  for (const { unit, limitKey, usedKey } of LIMITS[service]) {
    const limit = figures[limitKey];
    // With unified limits, Nova reports one that is not registered as 0, and may not enforce it.
    const isDoubtful = limit === 0 && /Cores|RAM/.test(limitKey);
    if (typeof limit === 'number' && !isDoubtful)
      checkRoom(findings, demands, unit, { limit, used: amountOf(figures[usedKey]) });
  }
}

async function checkNeutron(precheck: Precheck, servers: readonly PlannedServer[]): Promise<void> {
  const { api, findings, context } = precheck;
  const candidates = servers.filter(mayNeedFloatingIp);
  if (candidates.length + sum(servers.map(newPorts)) === 0) return;
  const path = `quotas/${encodeURIComponent((await api.session(context)).project.id)}/details`;
  const { port, floatingip } = (await api.fetch('network', path, details, context)).quota;
  checkRoom(findings, servers.map(demandOf), 'ports', port);

  const room = roomIn(floatingip);
  if (candidates.length <= room) return;
  const atMost = await countAllocations(precheck, candidates);
  if (atMost <= room) return;
  const certain = await sureToGetFloatingIp(precheck, candidates);
  const atLeast = await countAllocations(precheck, certain);
  const lack = (wanted: number): string => shortage('floating IPs', floatingip, wanted);
  if (atLeast > room) for (const { vm } of certain) findings.add(vm, lack(atLeast));
  else context.log('warning', `${lack(atMost)} if auto_ip gives every server one`);
}

/** Checks Nova's quota and Cinder's. */
export async function checkDemands(precheck: Precheck, demands: readonly Demand[]): Promise<void> {
  const checks = [checkLimits(precheck, 'compute', demands), checkLimits(precheck, 'block_storage', demands)];
  await Promise.all(
    checks.map((check) => check.catch((error: unknown) => precheck.findings.lookupFailed(error))),
  );
}

export async function checkQuota(precheck: Precheck, servers: readonly PlannedServer[]): Promise<void> {
  await Promise.all([
    checkDemands(precheck, servers.map(demandOf)),
    checkNeutron(precheck, servers).catch((error: unknown) => precheck.findings.lookupFailed(error)),
  ]);
}
