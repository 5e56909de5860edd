import pLimit from 'p-limit';
import { problemText } from '../config/diagnostics.ts';
import type { Site } from '../config/site.ts';
import type { ProviderSpec, SpecBuilder, VmSpec } from '../config/spec.ts';
import type { Cloud, Context, Provider } from '../driver/contract.ts';
import { CloudError } from '../driver/errors.ts';
import type { Machine } from '../driver/machine.ts';
import type { Declarations, Values } from '../driver/settings.ts';
import { within } from '../driver/time.ts';
import { distinct, type Sighting } from '../plan/sightings.ts';

/** Up to this many names are asked for one by one; for more, one listing is cheaper. */
const MOST_FINDS = 4;
const PROVIDERS_AT_ONCE = 10;

export type AnyCloud = Cloud<Values<Declarations>>;

export interface Survey {
  readonly sightings: readonly Sighting[];
  /** It holds every machine, not only those that were asked for. */
  readonly whole: boolean;
  /** Why each provider that failed did, by `alias:driver`. */
  readonly failures: ReadonlyMap<string, string>;
}

/** A survey's sightings, for a run that cannot go on without all of them. */
export function complete({ sightings, failures }: Survey, advice: string = ''): readonly Sighting[] {
  if (failures.size === 0) return sightings;
  const reasons = Array.from(failures, ([id, reason]) => `cannot list the VMs of ${id}: ${reason}`);
  throw new CloudError(`${reasons.join('\n')}\nNothing was changed${advice}.`);
}

/** The providers of a run. Each is opened once, and only when something needs it. */
export class Fleet {
  readonly #site: Site;
  readonly #specs: SpecBuilder;
  readonly #directories: Provider<unknown>['directories'];
  readonly #context: Context;
  readonly #describe: (error: unknown) => string;
  readonly #clouds = new Map<ProviderSpec, AnyCloud>();

  constructor(
    site: Site,
    specs: SpecBuilder,
    directories: Provider<unknown>['directories'],
    context: Context,
    describe: (error: unknown) => string,
  ) {
    this.#site = site;
    this.#specs = specs;
    this.#directories = directories;
    this.#context = context;
    this.#describe = describe;
  }

  cloud(provider: ProviderSpec): AnyCloud {
    const { alias, driverName, settings, problems } = provider;
    if (problems.length > 0) throw new CloudError(problems.map(problemText).join('; '));
    let cloud = this.#clouds.get(provider);
    if (!cloud) {
      const own = (block?: { alias: string; driver: string }): boolean =>
        block?.alias === alias && block.driver === driverName;
      const profiles = [...this.#site.profiles.values()]
        .filter((profile) => own(profile.provider))
        .map(({ name }) => name);
      const aliases = this.#site.providers
        .filter(({ driver }) => driver === driverName)
        .map((block) => block.alias);
      const { cwd, home, env } = this.#site;
      const surroundings = { cwd, home, env, log: this.#context.log, directories: this.#directories };
      cloud = provider.driver.open({ alias, driverName, settings, profiles, aliases, ...surroundings });
      this.#clouds.set(provider, cloud);
    }
    return cloud;
  }

  scopeOf({ provider, driverSettings }: VmSpec): string | undefined {
    return this.cloud(provider).scopeOf?.(driverSettings);
  }

  /** Whether a machine of a node's name, on its provider, is out of that node's reach. */
  readonly isElsewhere = (spec: VmSpec, { provider, machine }: Sighting): boolean => {
    const scope =
      provider.driver === spec.provider.driver && provider.driver.namesAreScoped
        ? this.scopeOf(spec)
        : undefined;
    return scope !== undefined && scope !== machine.scope;
  };

  /** Asks providers for their machines: at least these nodes or names, or all if there are none or `whole` is set. */
  async survey(
    providers: Iterable<ProviderSpec>,
    names?: readonly (VmSpec | string)[],
    whole: boolean = false,
  ): Promise<Survey> {
    const failures = new Map<string, string>();
    const few = names && !whole && names.length <= MOST_FINDS ? names : undefined;
    const lists = await pLimit(PROVIDERS_AT_ONCE).map(
      this.#withSiblings(providers, names),
      async (provider) => {
        try {
          return (await this.#ask(provider, few)).map((machine) => ({ provider, machine }));
        } catch (error) {
          failures.set(provider.id, this.#describe(error));
          return [];
        }
      },
    );
    this.#context.signal.throwIfAborted();
    return { sightings: lists.flat(), whole: !few, failures };
  }

  /** Each VM once. One that several aliases can see belongs to the alias of the profile that made it. */
  distinct(sightings: readonly Sighting[]): Sighting[] {
    return distinct(
      sightings,
      ({ provider, machine }) =>
        this.#site.profiles.get(machine.mark?.profile ?? '')?.provider?.alias === provider.alias,
    );
  }

  /** A node that is an existing host is that host under any alias of its driver. */
  #withSiblings(
    providers: Iterable<ProviderSpec>,
    names: readonly (VmSpec | string)[] = [],
  ): Set<ProviderSpec> {
    const drivers = new Set(
      names.flatMap((wanted) => (typeof wanted === 'string' ? [] : wanted.provider.driver)),
    );
    return new Set([
      ...providers,
      ...this.#specs.providers.filter(({ driver }) => driver.existingHosts && drivers.has(driver)),
    ]);
  }

  #ask(provider: ProviderSpec, names: readonly (VmSpec | string)[] | undefined): Promise<Machine[]> {
    const seconds = this.#site.settings.list_timeout;
    const late = (): string => `no answer in ${seconds} s (list_timeout)`;
    return within({ seconds, signal: this.#context.signal, late }, async (signal) => {
      const [cloud, context] = [this.cloud(provider), { ...this.#context, signal }];
      // Records on this machine are cheap to read, and show which host holds which minion id.
      if (!names || provider.driver.existingHosts) return cloud.list(context);
      const found = names.map((wanted) => {
        const variants =
          typeof wanted === 'string' ? this.#specs.variantsOf(provider) : [wanted.driverSettings];
        const scopes = [...new Set(variants.flatMap((settings) => cloud.scopeOf?.(settings) ?? []))];
        return cloud.find(typeof wanted === 'string' ? wanted : wanted.name, { ...context, scopes });
      });
      return (await Promise.all(found)).flat();
    });
  }
}
