import type * as z from 'zod';
import { namesASecret, Secret, type Redactor } from '../driver/secret.ts';
import type { Declarations, Values } from '../driver/settings.ts';
import { child, type MappingNode, type Node, type Place } from '../yaml/tree.ts';
import type { Diagnostics, Problem } from './diagnostics.ts';
import type { Sdb } from './sdb/sdb.ts';
import { schemaInput } from './schema-input.ts';
import { problemsOf } from './schema-issues.ts';

/** Settings whose keys are the user's own, so that only a name can tell a secret. */
const FREE_FORM = new Set(['minion', 'master', 'grains', 'script_env']);

interface Outcome {
  readonly value: unknown;
  readonly problems: readonly Problem[];
}

/** The nodes of a large map share nearly all their values, so each is checked once. */
interface Setting {
  readonly name: string;
  readonly schema: z.ZodType;
  readonly outcomes: Map<Node, Outcome>;
  absent?: Outcome;
}

const NONE: ReadonlySet<string> = new Set();

export interface Checked<D extends Declarations> {
  /** Whole only if there are no problems: a bad setting has its default, and a missing one is absent. */
  readonly values: Values<D>;
  readonly problems: readonly Problem[];
  readonly invalid: ReadonlySet<string>;
}

/** Checks settings against their declarations, and tells the redactor about every secret it meets. */
export class Checker {
  readonly #diagnostics: Diagnostics;
  readonly #redactor: Redactor;
  readonly #sdb: Sdb;
  readonly #settings = new Map<Declarations, readonly Setting[]>();

  constructor(diagnostics: Diagnostics, redactor: Redactor, sdb: Sdb) {
    this.#sdb = sdb;
    this.#diagnostics = diagnostics;
    this.#redactor = redactor;
  }

  /** A required setting that is absent is reported at `owner`, or not at all if there is none. */
  check<D extends Declarations>(node: MappingNode, declarations: D, owner?: Place): Checked<D> {
    const values: [string, unknown][] = [];
    const problems: Problem[] = [];
    let invalid: Set<string> | undefined;
    for (const setting of this.#settingsOf(declarations)) {
      const { name } = setting;
      const given = child(node, name);
      const outcome = given ? this.#given(setting, given) : this.#absent(setting, node);
      const { value } = outcome.problems.length > 0 ? this.#absent(setting, node) : outcome;
      if (value !== undefined) values.push([name, value]);
      if (outcome.problems.length === 0) continue;
      (invalid ??= new Set()).add(name);
      if (given) for (const problem of outcome.problems) problems.push(problem);
      else if (owner) problems.push({ place: owner, message: `'${name}' is required` });
    }
    // Built in one go, the objects of a large map share a layout; filled key by key, each is a hash table.
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- each value came from its own schema
    const whole = Object.freeze(Object.fromEntries(values)) as Values<D>;
    return { values: whole, problems, invalid: invalid ?? NONE };
  }

  #settingsOf(declarations: Declarations): readonly Setting[] {
    const settings =
      this.#settings.get(declarations) ??
      Object.entries(declarations).map(([name, schema]) => ({ name, schema, outcomes: new Map() }));
    this.#settings.set(declarations, settings);
    return settings;
  }

  #absent(setting: Setting, parent: Node): Outcome {
    return (setting.absent ??= this.#parse(setting, undefined, parent));
  }

  #given(setting: Setting, node: Node): Outcome {
    const earlier = setting.outcomes.get(node);
    if (earlier) return earlier;
    const { node: resolved, problems } = this.#sdb.resolve(node);
    const outcome = this.#parse(setting, schemaInput(resolved, setting.schema, this.#diagnostics), resolved);
    // This is not kept, since the reference may yet be fetched.
    if (problems.length > 0) return { value: undefined, problems };
    setting.outcomes.set(node, outcome);
    return outcome;
  }

  #parse({ name, schema }: Setting, input: unknown, node: Node): Outcome {
    const result = schema.safeParse(input);
    this.noteSecrets(result.data, FREE_FORM.has(name) ? 'by name' : 'declared');
    return {
      value: result.data,
      problems: result.success ? [] : problemsOf(name, node, result.error.issues),
    };
  }

  /** Tells the redactor about the secrets in a value. */
  noteSecrets(value: unknown, which: 'declared' | 'by name' | 'all'): void {
    if (value instanceof Secret) this.#redactor.add(value);
    // A short number under such a name is a port or a lifetime.
    const isLongNumber = (typeof value === 'number' || typeof value === 'bigint') && String(value).length > 5;
    if (which === 'all' && (typeof value === 'string' || isLongNumber))
      this.#redactor.add(new Secret(String(value)));
    if (typeof value !== 'object' || value === null) return;
    const pairs: Iterable<[unknown, unknown]> = value instanceof Map ? value : Object.entries(value);
    for (const [key, inner] of pairs)
      this.noteSecrets(inner, which === 'by name' && namesASecret(String(key)) ? 'all' : which);
  }
}
