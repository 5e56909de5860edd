import type { ResourceSku } from '@azure/arm-compute';
import { CloudError, Memo, SettingError, type Context, type Obstacle } from 'cloudctl/driver';
import * as z from 'zod';
import { ifPresent } from '../api/errors.ts';
import { listedHoldings } from '../create/holdings.ts';
import type { Request } from '../create/local-inputs.ts';
import { surveyVm, type Account, type Survey } from '../create/survey.ts';
import { demandsOf, quotaObstacles } from './quota.ts';
import { referencesOf } from './references.ts';
import { sizeProblems, Sizes } from './sizes.ts';
import { subnetObstacles } from './subnets.ts';

const SURVEYS_AT_ONCE = 100;

interface Examined {
  readonly survey: Survey;
  readonly sku: ResourceSku | undefined;
  readonly problems: readonly SettingError[];
}

/** The same context, but what many VMs have to say is said once. */
function unrepeating({ signal, log }: Context): Context {
  const said = new Set<string>();
  return {
    signal,
    log: (level, message) => {
      if (!said.has(message)) log(level, message);
      said.add(message);
    },
  };
}

/** VMs are examined together, so that they share each request, and also one that fails. */
class Precheck {
  readonly #account: Account;
  readonly #context: Context;
  readonly #sizes: Sizes;
  readonly #referenced = new Memo<string, unknown>();

  constructor(account: Account, context: Context) {
    this.#account = account;
    this.#context = unrepeating(context);
    this.#sizes = new Sizes(account.arm, context);
  }

  async obstacles(vms: readonly Request[]): Promise<Obstacle[]> {
    // A VM that exists has what it needs.
    const surveys = (await this.#survey(vms)).filter(({ begun }) => !begun);
    const examined = await Promise.all(surveys.map((survey) => this.#examine(survey)));
    const locations = new Set(surveys.flatMap(({ location }) => location ?? []));
    const ofQuota = await Promise.all(Array.from(locations, (location) => this.#quota(location, examined)));
    return [
      ...examined.flatMap(({ survey, problems }) =>
        problems.map(({ setting, message }) => ({ vms: [survey.vm.name], setting, message })),
      ),
      ...subnetObstacles(surveys),
      ...ofQuota.flat(),
    ];
  }

  /** In batches, since each survey under way takes much memory; but a request that fails is not repeated for every batch. */
  async #survey(vms: readonly Request[]): Promise<Survey[]> {
    const holdings = listedHoldings(this.#account.arm, this.#context);
    let done: Survey[] = [];
    while (done.length < vms.length) {
      const isFailing =
        done.some(({ unanswered }) => unanswered.length > 0) ||
        (done.length > 0 && done.every(({ problems }) => problems.length > 0));
      const batch = vms.slice(done.length, isFailing ? undefined : done.length + SURVEYS_AT_ONCE);
      done = done.concat(
        await Promise.all(batch.map((vm) => surveyVm(this.#account, holdings, vm, this.#context))),
      );
    }
    return done;
  }

  /** A question that Azure refuses, or fails to answer, is no obstacle. */
  #passOver(what: string, error: unknown): undefined {
    this.#context.signal.throwIfAborted();
    if (!(error instanceof CloudError)) throw error;
    this.#context.log('warning', `cannot check ${what} beforehand: ${error.message}`);
  }

  async #examine(survey: Survey): Promise<Examined> {
    const { vm, location } = survey;
    for (const error of survey.unanswered) this.#passOver('all that the VMs refer to', error);
    const problems = [...survey.problems];
    const finding = location === undefined ? undefined : this.#sizes.find(vm.settings.size, location);
    const [sku, dangling] = await Promise.all([
      finding?.catch((error: unknown) =>
        error instanceof SettingError
          ? void problems.push(error)
          : this.#passOver(`the sizes of ${location}`, error),
      ),
      this.#dangling(survey),
    ]);
    if (sku && location !== undefined) problems.push(...sizeProblems(survey, sku, location));
    return { survey, sku, problems: [...problems, ...dangling] };
  }

  async #dangling(survey: Survey): Promise<SettingError[]> {
    const problems = referencesOf(survey).map(async ({ setting, what, id, apiVersion }) => {
      const read = (): Promise<unknown> =>
        ifPresent(this.#account.arm.rest.get(id, apiVersion, z.object({}), this.#context));
      try {
        const found = await this.#referenced.get(id.toLowerCase(), read);
        return found === undefined ? new SettingError(setting, `there is no ${what} ${id}`) : undefined;
      } catch (error) {
        return this.#passOver(`the ${what} ${id}`, error);
      }
    });
    return (await Promise.all(problems)).filter((problem) => problem !== undefined);
  }

  async #quota(location: string, examined: readonly Examined[]): Promise<Obstacle[]> {
    const demands = examined
      .filter(({ survey }) => survey.location === location)
      .map(({ survey, sku }) => demandsOf(survey, sku));
    const answers = (['compute', 'network'] as const).map((service) =>
      quotaObstacles(
        this.#account.arm,
        service,
        location,
        demands.flatMap((ofVm) => ofVm[service]),
        this.#context,
      ).catch((error: unknown) => this.#passOver(`the ${service} quotas of ${location}`, error) ?? []),
    );
    return (await Promise.all(answers)).flat();
  }
}

/** What would keep these VMs from all being created. It only reads. */
export function precheck(account: Account, vms: readonly Request[], context: Context): Promise<Obstacle[]> {
  return new Precheck(account, context).obstacles(vms);
}
