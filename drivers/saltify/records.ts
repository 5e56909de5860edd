import { join } from 'node:path';
import { RecordStore, type Provider } from 'cloudctl/driver';
import * as z from 'zod';

const FORMAT_VERSION = 1;
const MOST_KEYS = 20;

const stored = z.object({
  name: z.string(),
  provider: z.string(),
  profile: z.string(),
  minion_id: z.string().optional(),
  /** Fingerprints of the keys that it may hold, the latest first. */
  keys: z.array(z.string()).optional(),
  host: z.string(),
  port: z.number().optional(),
  username: z.string().optional(),
  enrolled: z.string(),
  addresses: z.array(z.string()),
  facts: z.record(z.string(), z.string()),
});

/** What is known of one host. It holds no secret. */
export type HostRecord = z.output<typeof stored>;

export interface Host extends HostRecord {
  readonly unfinished: boolean;
}

/**
 * The hosts that this machine has salted. A record lives in the cache. Until the bootstrap succeeds, a
 * copy beside the key store is the "unfinished" mark: it must last as long as the key it explains.
 */
export class Records {
  readonly #records: RecordStore<HostRecord>;
  readonly #marks: RecordStore<HostRecord>;

  constructor({ cache, besideKeys }: Provider<unknown>['directories']) {
    this.#records = new RecordStore(join(cache, 'saltify'), FORMAT_VERSION, stored);
    this.#marks = new RecordStore(join(besideKeys, 'unfinished'), FORMAT_VERSION, stored);
  }

  get(name: string): Host | undefined {
    const mark = this.#marks.get(name);
    const record = mark ?? this.#records.get(name);
    return record && { ...record, unfinished: mark !== undefined };
  }

  all(): Host[] {
    const hosts = new Map<string, Host>();
    // In Node 20 a key added after a spread gives each host a layout of its own, which slows a large listing.
    for (const record of this.#records.all()) hosts.set(record.name, { unfinished: false, ...record });
    for (const mark of this.#marks.all()) hosts.set(mark.name, { unfinished: true, ...mark });
    return [...hosts.values()];
  }

  begin(record: HostRecord): void {
    // If this bootstrap fails, the host may be left with either key.
    const keys =
      record.keys &&
      [...new Set([...record.keys, ...(this.get(record.name)?.keys ?? [])])].slice(0, MOST_KEYS);
    this.#marks.put(record.name, { ...record, keys });
  }

  finish(name: string, key: string | undefined): void {
    const mark = this.#marks.get(name);
    if (!mark) return;
    this.#records.put(name, { ...mark, keys: key === undefined ? undefined : [key] });
    this.#marks.delete(name);
  }

  forget(name: string): void {
    this.#records.delete(name);
    this.#marks.delete(name);
  }
}
