import * as z from 'zod';
import { ConfigError } from '../config/diagnostics.ts';
import { BATCH_SIZES, isBatchSize } from '../plan/batch-size.ts';
import type { MappingNode } from '../yaml/tree.ts';

/** VMs that exist: by name or id, or the nodes of a map, or the named ones among those. */
export interface Targets {
  readonly names?: readonly string[] | undefined;
  readonly map?: string | undefined;
  /** Look only where this profile creates. */
  readonly profile?: string | undefined;
}

export interface MapRequest {
  readonly map: string;
  /** Only these nodes. */
  readonly names?: readonly string[] | undefined;
  /** As `--hard`. */
  readonly hard?: boolean | undefined;
  /** As the flags of the same names. */
  readonly prune?: boolean | undefined;
  readonly update?: boolean | undefined;
  readonly replace?: boolean | undefined;
  readonly batch?: number | `${number}%` | undefined;
  readonly mapId?: string | undefined;
}

export interface ExecRequest extends Targets {
  /** Shell text. */
  readonly exec: string;
}

export interface ProfileRequest {
  readonly profile: string;
  readonly names: readonly string[];
  /** As `key=value` after `-p`: each value is the text that would be typed. */
  readonly settings?: Readonly<Record<string, string>> | undefined;
  /** @internal */
  readonly overrides?: MappingNode | undefined;
}

export type ApplyRequest = MapRequest | ProfileRequest;

export type PlanRequest =
  ApplyRequest | ExecRequest | { readonly destroy: Targets } | { readonly bootstrap: Targets };

export interface QueryRequest {
  /** Only the nodes of this map. */
  readonly map?: string | undefined;
  /** Only the VMs with these names or ids. */
  readonly names?: readonly string[] | undefined;
  /** Only the VMs of this profile. */
  readonly profile?: string | undefined;
  /** As `-Q`, which is the default, `-F` and `-S`. */
  readonly detail?: 'summary' | 'full' | 'select' | undefined;
  /** Also work out how to log in to each VM. */
  readonly logins?: boolean | undefined;
}

// A misspelt field or an empty list would widen a request from some VMs to a whole map, and JavaScript has no compiler to say so.
const names = z.array(z.string()).min(1, 'must name at least one VM');
const scope = z.strictObject({
  names: names.optional(),
  map: z.string().optional(),
  profile: z.string().optional(),
});
const targets = scope.refine(
  (given) => (given.names ?? given.map) !== undefined,
  'name at least one VM, or a map',
);
const flag = z.boolean().optional();
const batch = z.custom<MapRequest['batch']>(isBatchSize, `must be ${BATCH_SIZES}`);
const mapRequest = z
  .strictObject({
    map: z.string(),
    names: names.optional(),
    hard: flag,
    prune: flag,
    update: flag,
    replace: flag,
    batch: batch.optional(),
    mapId: z.string().min(1).optional(),
  })
  .refine(({ hard, prune }) => !(hard && prune), 'hard and prune cannot be used together')
  .refine(({ update, replace }) => !(update && replace), 'update and replace cannot be used together')
  .refine(
    (given) => given.batch === undefined || given.update || given.replace,
    'batch works only with update or replace',
  );
const query = scope.extend({
  detail: z.enum(['summary', 'full', 'select']).optional(),
  logins: z.boolean().optional(),
});
const SHAPES = {
  destroy: z.strictObject({ destroy: targets }),
  bootstrap: z.strictObject({ bootstrap: targets }),
  exec: targets.safeExtend({ exec: z.string().regex(/^[^\0]+$/, 'must be a command') }),
  map: mapRequest,
  profile: z.strictObject({
    profile: z.string(),
    names,
    settings: z.record(z.string(), z.string()).optional(),
    overrides: z.custom<MappingNode>().optional(),
  }),
};

function checked<T>(shape: z.ZodType<T>, given: object): T {
  const { data, error } = shape.safeParse(
    Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)),
  );
  if (error)
    throw new ConfigError(
      ...error.issues.map(({ path, message }) => `${['request', ...path].join('.')}: ${message}`),
    );
  return data;
}

/** @internal */
export function checkedTargets(given: Targets): Targets {
  return checked(targets, given);
}

/** @internal */
export function checkedStatus(given: Targets): Targets {
  return checked(scope.omit({ profile: true }), given);
}

/** @internal */
export function checkedQuery(given: QueryRequest): QueryRequest {
  return checked(query, given);
}

/** @internal */
export function checkedRequest(given: PlanRequest): PlanRequest {
  const kind = (['destroy', 'bootstrap', 'exec', 'map'] as const).find(
    (field) => Reflect.get(given, field) !== undefined,
  );
  return checked<PlanRequest>(SHAPES[kind ?? 'profile'], given);
}
