import type { ProviderSpec } from '../config/spec.ts';
import { entriesOf, isMapping, type Data, type Mapping } from '../support/data.ts';
import type { Machine } from '../driver/machine.ts';
import type { ListedVm } from '../plan/listed-vms.ts';

/** The one document that a command prints, and whether everything asked for was done. */
export interface Outcome {
  readonly result: Mapping;
  readonly ok: boolean;
}

/** The same for one VM. */
export interface VmOutcome {
  readonly result: Data;
  readonly ok: boolean;
  /** Its turn never came. */
  readonly isUntouched?: boolean;
}

export const ALREADY_RUNNING: VmOutcome = { result: { Message: 'Already running.' }, ok: true };

export const EXISTS_STOPPED: VmOutcome = { result: { Message: 'Already exists, and is stopped.' }, ok: true };

export const NOT_STARTED: VmOutcome = {
  result: { Error: 'not started: interrupted' },
  ok: false,
  isUntouched: true,
};

/** The outcome of two parts of one VM's work. The fields of the later part win. */
export function merged(earlier: VmOutcome, later: VmOutcome): VmOutcome {
  const fields = [earlier, later].flatMap(({ result }) => (isMapping(result) ? entriesOf(result) : []));
  return { result: new Map(fields), ok: earlier.ok && later.ok };
}

/** A machine's key in a result. A second VM of the same name is told apart by its id, so that neither hides the other. */
export function labelIn(results: ReadonlyMap<string, unknown> | undefined, { name, id }: Machine): string {
  return results?.has(name) ? `${name} (${id})` : name;
}

/** Builds `{alias: {driver: {name: result}}}`. */
export class ByProvider {
  readonly #aliases = new Map<string, Map<string, Map<string, Data>>>();

  add({ alias, driverName }: ProviderSpec, name: string, result: Data): void {
    const drivers = this.#aliases.get(alias) ?? new Map<string, Map<string, Data>>();
    const names = drivers.get(driverName) ?? new Map<string, Data>();
    this.#aliases.set(alias, drivers.set(driverName, names.set(name, result)));
  }

  addMachine({ provider, machine }: ListedVm, result: Data): void {
    const results = this.#aliases.get(provider.alias)?.get(provider.driverName);
    this.add(provider, labelIn(results, machine), result);
  }

  /** The document, with any further top-level entries that have something in them. */
  with(extra: Readonly<Record<string, readonly string[] | ReadonlyMap<string, Data>>> = {}): Mapping {
    const filled = Object.entries(extra).filter(
      ([, value]) => ('size' in value ? value.size : value.length) > 0,
    );
    return new Map<string, Data>([...this.#aliases, ...filled]);
  }
}
