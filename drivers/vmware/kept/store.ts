// The disks that have outlived their VMs. Each stays on its datastore, in one directory, under a name that says whose it is.
import { abortable, backOff, Memo, pollUntil, warnOnce, type Context, type Provider } from 'cloudctl/driver';
import pLimit from 'p-limit';
import { DEVICES } from '../inventory/fields.ts';
import type { Entity } from '../inventory/tree.ts';
import type { KeptDisk } from '../marks.ts';
import { isFault } from '../soap/faults.ts';
import type { Properties } from '../soap/properties.ts';
import type { Session } from '../soap/session.ts';
import type { Tasks } from '../soap/tasks.ts';
import type { Ref } from '../soap/value.ts';

const DIRECTORY = 'cloudctl-kept';
const FILE_NAME = /^([\w-]+)\.([\w-]*)\.([\w-]+)\.(\d+)k\.vmdk$/;
const SEARCHES_AT_ONCE = 4;
const LONGEST_PAUSE = 5;

function escape(text: string): string {
  return text.replace(/[^A-Za-z\d-]/gu, (one) => Buffer.from(one).toString('hex').replace(/../g, '_$&'));
}

function unescape(text: string): string {
  return new URLSearchParams(`text=${text.replaceAll('_', '%')}`).get('text') ?? '';
}

/** A disk in the store that no VM has attached. */
export interface WaitingDisk extends KeptDisk {
  readonly isOfOtherSite?: boolean;
}

/** The directory on the datastore of this file. */
export function keptDirectory(file: string): string {
  return `${file.slice(0, file.indexOf(']') + 1)} ${DIRECTORY}`;
}

/** Where the disk that is now at `file` is to be kept. This is a stored format. */
export function keptFile(vm: string, site: string, { file, label, kilobytes }: KeptDisk): string {
  return `${keptDirectory(file)}/${[vm, site, label].map(escape).join('.')}.${kilobytes}k.vmdk`;
}

export function isKeptFile(file: string): boolean {
  return file.startsWith(`${keptDirectory(file)}/`);
}

interface Connection {
  readonly session: Session;
  readonly properties: Properties;
  readonly tasks: Tasks;
}

export class KeptStore {
  readonly #vsphere: Connection;
  readonly #isThisSite: Provider<unknown>['isThisSite'];
  readonly #listings = new Memo<string, string[]>();
  readonly #searches = pLimit(SEARCHES_AT_ONCE);
  readonly #warn = warnOnce();

  constructor(vsphere: Connection, isThisSite: Provider<unknown>['isThisSite']) {
    this.#vsphere = vsphere;
    this.#isThisSite = isThisSite;
  }

  /** The files in a datastore's directory. They are listed once a run, and again after a move. */
  filesOn(datastore: Entity, signal: AbortSignal): Promise<string[]> {
    const search = (): Promise<string[]> => this.#searches(() => this.#search(datastore));
    return abortable(this.#listings.get(datastore.ref.key, search), signal);
  }

  /** The site to name in a kept file. Without one, any site may take the disk, and so this one can. */
  async siteFor(marked: string | undefined): Promise<string> {
    return marked !== undefined && (await this.#isThisSite(marked)) ? marked : '';
  }

  /** The disks that wait for a VM of this name. One that any VM has attached does not wait. */
  async waitingFor(name: string, datastores: readonly Entity[], context: Context): Promise<WaitingDisk[]> {
    const found = datastores.map(async (datastore) => {
      const own: WaitingDisk[] = [];
      for (const file of await this.#readableFilesOn(datastore, context)) {
        const [, vm, site = '', label = '', size] = FILE_NAME.exec(file.split('/').at(-1) ?? '') ?? [];
        if (vm !== escape(name)) continue;
        const isOfOtherSite = site !== '' && !(await this.#isThisSite(unescape(site)));
        own.push({ label: unescape(label), file, kilobytes: Number(size), isOfOtherSite });
      }
      const attached = own.length > 0 ? await this.attachedOn(datastore.ref, context.signal) : [];
      return own.filter(({ file }) => !attached.some((disk) => disk.file === file));
    });
    return (await Promise.all(found)).flat();
  }

  /** The disks of all the VMs that use a datastore. */
  async attachedOn(datastore: Ref, signal: AbortSignal): Promise<{ vm: Ref; file: string }[]> {
    const vms = await this.#vsphere.properties.referredTo(
      datastore,
      'vm',
      { VirtualMachine: [DEVICES] },
      signal,
    );
    return vms.flatMap(({ ref, props }) =>
      (props.get(DEVICES)?.children ?? []).flatMap((device) => {
        const file = device.at('backing.fileName')?.text;
        return file ? { vm: ref, file } : [];
      }),
    );
  }

  async makeDirectory(name: string, datacenter: Ref, signal: AbortSignal): Promise<void> {
    const args = { name, datacenter, createParentDirectories: false };
    await this.#vsphere.session
      .query({ on: 'fileManager', method: 'MakeDirectory', with: args }, signal)
      .catch((error: unknown) => {
        if (!isFault(error, 'FileAlreadyExists')) throw error;
      });
  }

  /** It can be repeated, and never writes over a file. */
  async move(
    from: string,
    to: string,
    datastore: Entity,
    datacenter: Ref,
    signal: AbortSignal,
  ): Promise<void> {
    const { tasks } = this.#vsphere;
    const args = {
      sourceName: from,
      sourceDatacenter: datacenter,
      destName: to,
      destDatacenter: datacenter,
      force: false,
    };
    const attempt = async (): Promise<void> => {
      await this.#waitForOtherMoves(signal);
      if (!(await abortable(this.#search(datastore), signal)).includes(to))
        await tasks.run({ on: 'virtualDiskManager', method: 'MoveVirtualDisk_Task', with: args }, signal);
    };
    await tasks
      .repeat(datastore.ref, attempt, signal)
      .finally(() => this.#listings.forget(datastore.ref.key));
  }

  /** A killed run's move may still be under way, and a task does not say which file it moves. */
  async #waitForOtherMoves(signal: AbortSignal): Promise<void> {
    const { tasks } = this.#vsphere;
    await tasks.withTimeout('the move of another disk did not end', signal, (limit) => {
      const poll = async (): Promise<true | undefined> =>
        (await tasks.others(limit)).some(({ kind }) => /moveVirtualDisk/i.test(kind)) ? undefined : true;
      return pollUntil(poll, { signal: limit, pause: (looks) => backOff(looks, LONGEST_PAUSE) });
    });
  }

  /** A create must work without the privilege to browse. A replacement keeps nothing where it may not browse. */
  #readableFilesOn(datastore: Entity, context: Context): Promise<string[]> {
    return this.filesOn(datastore, context.signal).catch((error: unknown) => {
      if (isFault(error, 'InaccessibleDatastore', 'InvalidDatastore'))
        this.#warn(context, `cannot look for kept disks on '${datastore.name}': ${error.message}`);
      else if (!isFault(error, 'NoPermission')) throw error;
      return [];
    });
  }

  async #search({ ref, name }: Entity): Promise<string[]> {
    const { session, properties, tasks } = this.#vsphere;
    const on = (await properties.of(ref, ['browser'], session.lifetime))?.get('browser')?.ref;
    if (!on) return [];
    const datastorePath = `[${name}] ${DIRECTORY}`;
    const args = { datastorePath, searchSpec: { matchPattern: '*k.vmdk' } };
    const files: string[] = [];
    const attempt = async (): Promise<void> => {
      const found = await tasks.run({ on, method: 'SearchDatastore_Task', with: args }, session.lifetime);
      files.push(...(found?.all('file') ?? []).map((file) => `${datastorePath}/${file.at('path')?.text}`));
    };
    await tasks.repeat(ref, attempt, session.lifetime).catch((error: unknown) => {
      if (!isFault(error, 'FileNotFound')) throw error;
    });
    return files;
  }
}
