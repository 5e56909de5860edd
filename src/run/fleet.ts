import pLimit from 'p-limit';
import { problemText } from '../config/diagnostics.ts';
import type { Site } from '../config/site.ts';
import type { ProviderSpec } from '../config/spec.ts';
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
  readonly #directories: Provider<unknown>['directories'];
  readonly #context: Context;
  readonly #describe: (error: unknown) => string;
  readonly #clouds = new Map<ProviderSpec, AnyCloud>();

  constructor(
    site: Site,
    directories: Provider<unknown>['directories'],
    context: Context,
    describe: (error: unknown) => string,
  ) {
    this.#site = site;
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
      cloud = provider.driver.open({ alias, settings, profiles, aliases, directories: this.#directories });
      this.#clouds.set(provider, cloud);
    }
    return cloud;
  }

  /** Asks providers for their machines: at least those with these names, or else all. */
  async survey(providers: Iterable<ProviderSpec>, names?: readonly string[]): Promise<Survey> {
    const failures = new Map<string, string>();
    const few = names && names.length <= MOST_FINDS ? names : undefined;
    const lists = await pLimit(PROVIDERS_AT_ONCE).map(new Set(providers), async (provider) => {
      try {
        return (await this.#ask(provider, few)).map((machine) => ({ provider, machine }));
      } catch (error) {
        failures.set(provider.id, this.#describe(error));
        return [];
      }
    });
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

  #ask(provider: ProviderSpec, names: readonly string[] | undefined): Promise<Machine[]> {
    const seconds = this.#site.settings.list_timeout;
    const late = (): string => `no answer in ${seconds} s (list_timeout)`;
    return within({ seconds, signal: this.#context.signal, late }, async (signal) => {
      const [cloud, context] = [this.cloud(provider), { ...this.#context, signal }];
      if (!names) return cloud.list(context);
      return (await Promise.all(names.map((name) => cloud.find(name, context)))).flat();
    });
  }
}
