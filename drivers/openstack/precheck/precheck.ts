import type { Obstacle, PrecheckContext } from 'cloudctl/driver';
import { requireAdoptable } from '../create/adopt.ts';
import type { ServerMachine } from '../machine.ts';
import { isHalfMade } from '../marks.ts';
import type { Services } from '../services.ts';
import type { Vm } from '../settings/vm.ts';
import { Findings } from './findings.ts';
import { exclusiveUses, planServer, type ExclusiveUse, type PlannedServer } from './planned-server.ts';
import { checkSuccession, readPredecessor } from './predecessor.ts';
import { checkQuota } from './quota.ts';
import { checkMapping, checkReferences } from './references.ts';

type Context = PrecheckContext<ServerMachine>;

const MOST_NAMED = 5;

function reportClashes(findings: Findings, uses: readonly ExclusiveUse[]): void {
  const users = new Map<string, Map<Vm, string>>();
  for (const { vm, what, setting } of uses)
    users.set(what, (users.get(what) ?? new Map<Vm, string>()).set(vm, setting));
  for (const [what, vms] of users) {
    if (vms.size < 2) continue;
    const who =
      vms.size > MOST_NAMED ? `${vms.size} VMs` : Array.from(vms.keys(), ({ name }) => name).join(', ');
    for (const [vm, setting] of vms)
      findings.add(vm, `only one VM can have ${what}, and it is named by ${who}`, setting);
  }
}

async function obstaclesTo(services: Services, vms: readonly Vm[], context: Context): Promise<Obstacle[]> {
  const findings = new Findings(context);
  const checking = { ...services, findings, context };
  const checks: Promise<unknown>[] = [];
  const adoptions: ExclusiveUse[] = [];
  const planning = [];
  for (const vm of vms) {
    const id = vm.settings.instance_id;
    if (id === undefined) {
      const replaced = context.replaced?.get(vm.name)?.server;
      const plan = async (): Promise<PlannedServer> =>
        planServer(checking, vm, replaced && (await readPredecessor(checking, replaced, vm)));
      planning.push(plan());
      checks.push(checkReferences(checking, vm, replaced?.id));
    } else {
      adoptions.push({ vm, what: `server ${id}`, setting: 'instance_id' });
      const check = requireAdoptable(services, id, vm.name, context);
      checks.push(check.catch((error: unknown) => findings.requiredLookupFailed(error, vm)));
    }
  }
  const [servers] = await Promise.all([Promise.all(planning), Promise.all(checks)]);
  reportClashes(findings, [...servers.flatMap((server) => exclusiveUses(server, findings)), ...adoptions]);
  for (const server of servers) checkSuccession(checking, server);
  await Promise.all([
    checkQuota(checking, servers),
    ...servers.map((server) => checkMapping(checking, server)),
  ]);
  return findings.obstacles;
}

/** Why these VMs cannot be created together. It only reads, and the creates use what it has looked up. */
export async function precheck(
  services: Services,
  vms: readonly Vm[],
  context: Context,
): Promise<Obstacle[]> {
  const obstacles = await obstaclesTo(services, vms, context);
  if (obstacles.length === 0) return [];
  // Nova may have acted on a killed run's request since the listing. That server already holds what its VM needs.
  const begun = new Set((await services.servers.all(context)).filter(isHalfMade).map(({ name }) => name));
  const rest = vms.filter(({ name }) => !begun.has(name) || context.replaced?.has(name));
  return rest.length === vms.length ? obstacles : obstaclesTo(services, rest, context);
}
