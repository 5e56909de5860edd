import { CloudError, pastLag, pollUntil, type Context } from 'cloudctl/driver';
import type { Api, Call } from './api/api.ts';
import { hasStatus, ifPresent } from './api/errors.ts';
import { SERVERS, type Server } from './api/resources.ts';
import { retryIf } from './api/retry-if.ts';
import { hasTask, stateOf } from './machine.ts';
import { replaceMark, type Metadata } from './marks.ts';
import { unlessDeleted, Watcher } from './watcher.ts';

/** For this long after a server's creation, parts of Nova may answer 404 for it. */
export const LAG_SECONDS = 5;
const CONFLICT_SECONDS = 120;
/** Nova shows a server as DELETED for a while before it answers 404. */
const DELETED_SECONDS = 60;

/** A server's id, and the segments beneath it. */
type ServerPath = [id: string, ...beneath: string[]];

/**
 * - `unknown`: Nova did not know the server.
 * - `retained`: the cloud keeps deleted servers for a while, with their ports and volumes, so that they can be restored.
 */
export type Deletion = 'unknown' | 'gone' | 'retained';

function isBusy(server: Server | undefined): boolean {
  return hasTask(server) || server?.status === 'BUILD';
}

export function retentionNotice(id: string): string {
  return `the cloud keeps deleted server ${id} for a while, and its ports and volumes stay attached until then`;
}

/** Nova's servers in one project. */
export class Servers {
  readonly #api: Api;
  readonly watcher: Watcher;

  constructor(api: Api) {
    this.#api = api;
    this.watcher = new Watcher(api);
  }

  async get(id: string, context: Context): Promise<Server | undefined> {
    return unlessDeleted(await this.#api.get(SERVERS, id, context));
  }

  async require(id: string, context: Context): Promise<Server> {
    const server = await this.get(id, context);
    if (!server) throw new CloudError(`server ${id} has been deleted`);
    return server;
  }

  /** Reads a server that should exist, and looks again while Nova answers 404. Its status may be DELETED. */
  getPastLag(id: string, context: Context): Promise<Server | undefined> {
    return pastLag(() => this.#api.get(SERVERS, id, context), context.signal);
  }

  /** Without `all_tenants`, even an administrator is shown only the project's own. */
  async all(context: Context, pattern?: string): Promise<Server[]> {
    const servers = await this.#api.list(SERVERS, { name: pattern }, context);
    const stub = servers.find(({ name, status }) => name === '' && status === 'UNKNOWN');
    if (stub)
      throw new CloudError(`a cell of Nova is down, so not even the name of server ${stub.id} is known`);
    return servers.filter((server) => unlessDeleted(server));
  }

  /** Nova's filter is a pattern in the dialect of its database, so each special character is replaced by a wildcard. */
  async named(name: string, context: Context): Promise<Server[]> {
    const pattern = `^${name.replace(/[^\w-]+/g, '.+')}$`;
    return (await this.all(context, pattern)).filter((server) => server.name === name);
  }

  /** Sends a change, and retries while Nova does not know the server yet or is busy with it. */
  async change(path: ServerPath, call: Call, context: Context): Promise<void> {
    const send = (): Promise<true> => this.#sendWhenIdle(path, call, context);
    await retryIf(send, (error) => hasStatus(error, 404), { seconds: LAG_SECONDS, pause: 1 }, context);
  }

  /** Nova answers 409 both while it is busy with a server, and for a lasting cause such as a lock. */
  async #sendWhenIdle(path: ServerPath, call: Call, context: Context): Promise<true> {
    let idleLooks = 0;
    const send = (): Promise<unknown> =>
      this.#api.change(SERVERS, path, call, context).catch(async (error: unknown) => {
        if (hasStatus(error, 409) && !isBusy(await this.get(path[0], context))) idleLooks++;
        throw error;
      });
    // A task may have ended between the refusal and the look, so it takes two idle looks to give up.
    const mayPass = (error: unknown): boolean => hasStatus(error, 409) && idleLooks < 2;
    await retryIf(send, mayPass, { seconds: CONFLICT_SECONDS, pause: 1 }, context);
    return true;
  }

  /** Leaves the other keys as they are. */
  setMetadata(id: string, metadata: Metadata, context: Context): Promise<void> {
    return this.change([id, 'metadata'], { method: 'POST', body: { metadata } }, context);
  }

  /** Replaces cloudctl's keys on a server by those of `mark`. All metadata is rewritten only if a key must be removed. */
  writeMark({ id, metadata: before }: Server, mark: Metadata, context: Context): Promise<void> {
    const metadata = replaceMark(before, mark);
    return Object.keys(before).every((key) => Object.hasOwn(metadata, key))
      ? this.setMetadata(id, replaceMark({}, mark), context)
      : this.change([id, 'metadata'], { method: 'PUT', body: { metadata } }, context);
  }

  /** Sets whether Nova deletes an attached volume with its server. This needs microversion 2.85. */
  setTermination(id: string, volume: string, deletes: boolean, context: Context): Promise<void> {
    const body = { volumeAttachment: { volumeId: volume, delete_on_termination: deletes } };
    return this.change([id, 'os-volume_attachments', volume], { method: 'PUT', body }, context);
  }

  /** Waits until the cloud no longer keeps a deleted server. */
  async awaitPurge(id: string, seconds: number, context: Context): Promise<void> {
    const isGone = async (): Promise<true | undefined> =>
      ((await this.#api.get(SERVERS, id, context))?.status ?? 'DELETED') === 'DELETED' || undefined;
    if (!(await pollUntil(isGone, { signal: context.signal }, { seconds })))
      throw new CloudError(`the cloud still keeps deleted server ${id} after ${seconds} s (timeout)`);
  }

  /** Waits until the server is deleted. `onAccepted` runs once Nova has answered. */
  async delete(
    id: string,
    seconds: number,
    context: Context,
    onAccepted?: () => Promise<unknown>,
  ): Promise<Deletion> {
    const wasThere = await ifPresent(this.#sendWhenIdle([id], { method: 'DELETE' }, context));
    await onAccepted?.();
    if (!wasThere) return 'unknown';
    const until = (server: Server | undefined): boolean =>
      !server || (server.status === 'ERROR' && !hasTask(server));
    const left = await this.watcher.wait(id, { seconds, failure: 'was not deleted', until }, context);
    if (left) throw new CloudError(`Nova could not delete server ${id}; it is ${stateOf(left)}`);
    const outcome = async (): Promise<Deletion | undefined> => {
      const status = (await this.#api.get(SERVERS, id, context))?.status;
      if (status === 'DELETED') return undefined;
      return status === 'SOFT_DELETED' ? 'retained' : 'gone';
    };
    const polling = { signal: context.signal, pause: (): number => 1 };
    return (await pollUntil(outcome, polling, { seconds: DELETED_SECONDS })) ?? 'gone';
  }
}
