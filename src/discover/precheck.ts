// What the clouds are asked about the VMs that a plan would create or update. None of it changes anything.
import { problemText } from '../config/diagnostics.ts';
import type { ProviderSpec, VmSpec } from '../config/spec.ts';
import type { Context, Obstacle, VmRequest } from '../driver/contract.ts';
import type { NodeChange } from '../plan/apply.ts';
import { blockedNode, isBuild, type Build } from '../plan/changes.ts';
import { groupBy } from '../support/data.ts';
import { child } from '../yaml/tree.ts';
import type { AnyCloud, Discovery } from './providers.ts';

type Services = Pick<Discovery, 'providers' | 'progress'>;
type Request = VmRequest<VmSpec['driverSettings']>;

/** Asks one provider about its creates or its updates. One that does not answer is an obstacle to them all. */
async function ask(
  { providers, progress }: Services,
  provider: ProviderSpec,
  builds: readonly Build[],
  question: (cloud: AnyCloud, context: Context) => Promise<Obstacle[]> | undefined,
): Promise<Obstacle[]> {
  if (builds.length === 0) return [];
  try {
    return await providers.withListTimeout(
      async (context) => (await question(providers.cloud(provider), context)) ?? [],
    );
  } catch (error) {
    progress.signal.throwIfAborted();
    const what = builds.some(({ update }) => update) ? 'updated' : 'created';
    const message = `cannot ask ${provider.id} whether it can be ${what}: ${progress.describe(error)}; --no-precheck goes ahead without asking`;
    return [{ vms: builds.map(({ name }) => name), message }];
  }
}

function isAsked(change: NodeChange): change is Build {
  return isBuild(change) && (change.kind === 'create' || change.update?.inCloud === true);
}

/** The same changes, with each create and update blocked that its cloud cannot carry out. */
export async function withPrechecks(
  services: Services,
  changes: readonly NodeChange[],
  inputs: ReadonlyMap<VmSpec, { readonly request: Request }>,
): Promise<NodeChange[]> {
  const asked = new Map(changes.filter(isAsked).map((change) => [change.name, change]));
  const coming = new Set(changes.flatMap(({ kind, name }) => (kind === 'create' ? name : [])));
  const checked = [...asked.values()].filter(({ spec }) => spec.settings.precheck);
  const answers = [...groupBy(checked, ({ spec }) => spec.provider)].flatMap(([provider, builds]) => {
    const creates = builds.filter(({ update }) => !update);
    const vms = creates.flatMap(({ spec }) => inputs.get(spec)?.request ?? []);
    const replaced = new Map(
      creates.flatMap(({ name, replaces }) => (replaces ? [[name, replaces.target.machine]] : [])),
    );
    const updates = builds.filter(({ update }) => update);
    const planned = updates.flatMap(({ spec, existing: machine }) => {
      const vm = inputs.get(spec)?.request;
      return machine && vm ? { machine, vm } : [];
    });
    return [
      ask(services, provider, creates, (cloud, context) =>
        cloud.precheck?.(vms, { ...context, coming, replaced }),
      ),
      ask(services, provider, updates, (cloud, context) => cloud.precheckUpdates?.(planned, context)),
    ];
  });
  const reasons = new Map<string, string[]>();
  for (const { vms, message, setting } of (await Promise.all(answers)).flat()) {
    for (const { spec } of vms.flatMap((name) => asked.get(name) ?? [])) {
      const place = setting === undefined ? undefined : child(spec.merged, setting);
      const reason = services.progress.scrub(place ? problemText({ place, message }) : message);
      reasons.set(spec.name, [...(reasons.get(spec.name) ?? []), reason]);
    }
  }
  return changes.map((change) => {
    const reason = reasons.get(change.name)?.join('\n');
    if (!isAsked(change) || reason === undefined) return change;
    return {
      ...blockedNode(change.spec, reason),
      after: change.after,
      haltsRun: change.update ? 'update' : 'create',
    };
  });
}
