// What the clouds are asked about a plan, beyond which VMs exist. None of it changes anything.
import { problemText } from '../config/diagnostics.ts';
import type { ProviderSpec, VmSpec } from '../config/spec.ts';
import type { Context, Drift, Obstacle } from '../driver/contract.ts';
import type { Machine } from '../driver/machine.ts';
import { few } from '../driver/text.ts';
import type { Verdict } from '../plan/apply.ts';
import { child } from '../yaml/tree.ts';
import type { Prepared } from './prepare.ts';
import type { Run } from './run.ts';

const COMPARISONS_AT_ONCE = 16;

type Verdicts = ReadonlyMap<VmSpec, Verdict>;

async function ask(
  run: Run,
  provider: ProviderSpec,
  specs: readonly VmSpec[],
  { jobs }: Prepared,
  coming: ReadonlySet<string>,
): Promise<Obstacle[]> {
  const vms = specs.flatMap((spec) => jobs.get(spec)?.request ?? []);
  try {
    return await run.fleet.bounded(
      async (context) => (await run.fleet.cloud(provider).precheck?.(vms, { ...context, coming })) ?? [],
    );
  } catch (error) {
    run.signal.throwIfAborted();
    const message = `cannot ask ${provider.id} whether it can be created: ${run.describe(error)}; --no-precheck goes ahead without asking`;
    return [{ vms: specs.map(({ name }) => name), message }];
  }
}

/** Why each VM that its cloud cannot create cannot be, by name. */
export async function findObstacles(
  run: Run,
  verdicts: Verdicts,
  prepared: Prepared,
): Promise<Map<string, string>> {
  const fresh = new Map<string, VmSpec>();
  for (const [spec, verdict] of verdicts)
    if (verdict.kind === 'build' && !verdict.existing) fresh.set(spec.name, spec);
  const checked = [...fresh.values()].filter(({ settings }) => settings.precheck);
  const coming = new Set(fresh.keys());
  const answers = Array.from(new Set(checked.map(({ provider }) => provider)), (provider) =>
    ask(
      run,
      provider,
      checked.filter((spec) => spec.provider === provider),
      prepared,
      coming,
    ),
  );
  const reasons = new Map<string, string>();
  for (const { vms, message, setting } of (await Promise.all(answers)).flat()) {
    for (const spec of vms.flatMap((name) => fresh.get(name) ?? [])) {
      const place = setting === undefined ? undefined : child(spec.merged, setting);
      const reason = run.scrub(place ? problemText({ place, message }) : message);
      const earlier = reasons.get(spec.name);
      reasons.set(spec.name, earlier === undefined ? reason : `${earlier}\n${reason}`);
    }
  }
  return reasons;
}

interface Comparison {
  readonly spec: VmSpec;
  readonly machine: Machine;
}

/** Compares some VMs at once. They share one deadline, which costs more to set than most comparisons do. */
async function compare(run: Run, some: readonly Comparison[]): Promise<Map<VmSpec, Drift[] | string>> {
  const answers = new Map<VmSpec, Drift[] | string>();
  const one = async ({ spec, machine }: Comparison, context: Context): Promise<void> => {
    try {
      answers.set(
        spec,
        (await run.fleet.cloud(spec.provider).drift?.(machine, spec.driverSettings, context)) ?? [],
      );
    } catch (error) {
      answers.set(spec, run.describe(error));
    }
  };
  const late = await run.fleet
    .bounded((context) => Promise.all(some.map((each) => one(each, context))))
    .then(
      () => undefined,
      (error: unknown) => run.describe(error),
    );
  run.signal.throwIfAborted();
  return new Map(some.map(({ spec }) => [spec, answers.get(spec) ?? late ?? []]));
}

/** How the VMs that are kept differ from their settings. One that cannot be compared is only warned of. */
export async function findDrift(run: Run, verdicts: Verdicts): Promise<Map<VmSpec, Drift[]>> {
  const all: Comparison[] = [];
  for (const [spec, verdict] of verdicts) {
    const machine = verdict.kind === 'exists' ? verdict.own : verdict.kind === 'build' && verdict.existing;
    if (machine && run.fleet.cloud(spec.provider).drift) all.push({ spec, machine });
  }
  const scrubbed = ({ setting, configured, actual }: Drift): Drift => ({
    setting,
    configured: run.scrub(configured),
    actual: run.scrub(actual),
  });
  const drift = new Map<VmSpec, Drift[]>();
  const failures = new Map<string, string[]>();
  for (let start = 0; start < all.length; start += COMPARISONS_AT_ONCE) {
    for (const [spec, answer] of await compare(run, all.slice(start, start + COMPARISONS_AT_ONCE))) {
      if (typeof answer === 'string') {
        const names = failures.get(answer) ?? [];
        names.push(spec.name);
        failures.set(answer, names);
      } else if (answer.length > 0) drift.set(spec, answer.map(scrubbed));
    }
  }
  for (const [cause, names] of failures)
    run.log(
      'warning',
      `cannot tell whether ${few(names, 1)} ${names.length > 1 ? 'differ' : 'differs'} from the configuration: ${cause}`,
    );
  return drift;
}
