// Makes a domain. It is defined first, with a mark that lists its disks, so that a run which is killed leaves nothing unmarked.
import {
  AlreadyBegun,
  CloudError,
  isForSameNode,
  keepingVm,
  warnOnce,
  type CreateContext,
} from 'cloudctl/driver';
import pLimit from 'p-limit';
import { discard } from '../destroy.ts';
import type { Hypervisor } from '../hypervisor.ts';
import { isOff, type Vm } from '../machine.ts';
import { requireMark, type StoredMark } from '../marks.ts';
import { LibvirtError } from '../rpc/connection.ts';
import type { DomainRef } from '../rpc/daemon.ts';
import { DEFAULTS, type Request, type VmSettings } from '../settings.ts';
import type { NewVolume } from '../storage.ts';
import { sourceOf } from './image-file.ts';
import { Images, type UploadContext } from './images.ts';
import { planOf, type Origin } from './plan.ts';
import { requireRoom, resolveVm, type Resolved } from './resolve.ts';

/** The daemon works on five calls of a connection at once, and a copy holds its place for minutes. */
const COPIES_AT_ONCE = 2;
const SEED_CHUNK_BYTES = 2 ** 17;

function refuse(problem: Error): never {
  throw problem;
}

function withPending(pending: StoredMark['pending']): (vm: Vm) => StoredMark {
  return (vm) => ({ ...requireMark(vm), pending });
}

async function* chunksOf(bytes: Buffer): AsyncGenerator<Buffer> {
  for (let start = 0; start < bytes.length; start += SEED_CHUNK_BYTES)
    yield bytes.subarray(start, start + SEED_CHUNK_BYTES);
}

export class Creator {
  readonly #hypervisor: Hypervisor;
  readonly #images: Images;
  readonly #copies = pLimit(COPIES_AT_ONCE);
  readonly #warn = warnOnce();

  constructor(hypervisor: Hypervisor) {
    this.#hypervisor = hypervisor;
    this.#images = new Images(hypervisor);
  }

  async create(vm: Request, context: CreateContext): Promise<Vm> {
    const { daemon, domains, provider } = this.#hypervisor;
    const { signal } = context;
    await this.#requireFreeName(vm, signal);
    const resolved =
      (await resolveVm(this.#hypervisor, vm, refuse, signal)) ?? refuse(new CloudError('it has no pool'));
    const plan = planOf(vm, resolved, await this.#originOf(vm, resolved, context), provider);
    const ref: DomainRef = [vm.name, Buffer.from(plan.uuid.replaceAll('-', ''), 'hex'), -1];
    const made = new Set<string>();
    this.#undoLater(ref, made, context);
    await daemon
      .call('define', [plan.xml, Number(vm.settings.validate_xml)], signal)
      .catch(async (error: unknown) => {
        // Another run, or one that was killed, may have defined it just now.
        if (error instanceof LibvirtError) await this.#requireFreeName(vm, signal);
        throw error;
      });
    for (const { volume, content, path } of plan.disks) {
      if (!volume) continue;
      await this.#makeDisk(volume, content, signal);
      made.add(path);
    }
    return this.#start(await domains.changeMark({ ref }, withPending('start'), signal), context);
  }

  /** A disk that was being written cannot be trusted. Its guest has never run, so the domain is made anew. */
  async resume(listed: Vm, vm: Request, context: CreateContext): Promise<Vm> {
    const found = await this.#hypervisor.domains.read(listed.ref, context.signal);
    if (found && !found.halfMade) return found;
    if (found && (found.stored?.pending === 'start' || !isOff(found))) return this.#start(found, context);
    if (found) await discard(this.#hypervisor, found, () => false, context);
    return this.create(vm, context);
  }

  /** Puts an image from a file or a URL into its pool, ahead of the create. Only then is it known to be sound. */
  async fetchImage(settings: Partial<VmSettings>, context: UploadContext): Promise<void> {
    const { provider, storage } = this.#hypervisor;
    if (settings.base_domain !== undefined || sourceOf(settings, provider).kind === 'volume') return;
    const pool = await storage.poolForDisks(settings.pool ?? DEFAULTS.pool, context.signal);
    requireRoom(settings, (await this.#images.upload(settings, pool, context)).capacity);
  }

  async #requireFreeName({ name, mark }: Request, signal: AbortSignal): Promise<void> {
    const namesake = await this.#hypervisor.domains.named(name, signal);
    if (!namesake) return;
    if (isForSameNode(namesake.mark, mark)) throw new AlreadyBegun(namesake);
    throw new CloudError(`a domain named ${name} exists already`);
  }

  async #originOf(
    { settings }: Request,
    { base, image: volume, pool }: Resolved,
    context: CreateContext,
  ): Promise<Origin> {
    if (base) {
      const ofSeed = base.seed === undefined ? (['userdata', 'userdata_file'] as const) : [];
      for (const name of ['image', ...ofSeed] as const)
        if (settings[name] !== undefined)
          this.#warn(context, `'${name}' is ignored for a clone of base_domain`);
      return { base };
    }
    const image = volume ?? (await this.#images.upload(settings, pool, context));
    requireRoom(settings, image.capacity);
    const { hasKvm } = await this.#hypervisor.capabilities(context.signal);
    if (!hasKvm) this.#warn(context, 'the hypervisor has no KVM, so its guests are emulated, and slow');
    return { image, hasKvm };
  }

  /** Of the data disks, it removes only those whose paths are in `made` by then. */
  #undoLater(ref: DomainRef, made: ReadonlySet<string>, { onUndo }: CreateContext): void {
    onUndo(`the domain ${ref[0]} and its new disks`, async (context) => {
      const vm = await this.#hypervisor.domains.read(ref, context.signal);
      return vm ? discard(this.#hypervisor, vm, ({ path }) => made.has(path), context) : false;
    });
  }

  async #makeDisk(volume: NewVolume, content: Buffer | undefined, signal: AbortSignal): Promise<void> {
    const { storage, daemon } = this.#hypervisor;
    const ref = await (volume.copyOf
      ? this.#copies(() => storage.create(volume, signal))
      : storage.create(volume, signal));
    if (content) await daemon.upload(ref, chunksOf(content), signal);
  }

  async #start(vm: Vm, { signal }: CreateContext): Promise<Vm> {
    const { daemon, domains } = this.#hypervisor;
    await daemon.call('start', vm.ref, signal).catch(async (error: unknown) => {
      // A run that was killed may have started it, or the answer may have been lost.
      if (isOff(await domains.existing(vm, signal))) throw error;
    });
    return keepingVm({ signal }, () => domains.changeMark(vm, withPending(undefined), signal));
  }
}
