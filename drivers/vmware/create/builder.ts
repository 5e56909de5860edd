import {
  AlreadyBegun,
  CloudError,
  isForSameNode,
  keepingVm,
  messageOf,
  pastLag,
  sleep,
  VmKept,
  type Context,
  type CreateContext,
} from 'cloudctl/driver';
import type { LimitFunction } from 'p-limit';
import { removeVm } from '../destroy.ts';
import { encodeName } from '../inventory/names.ts';
import { Vm } from '../inventory/vm.ts';
import { giveDisksBack } from '../kept/set-aside.ts';
import { coreMark } from '../marks.ts';
import { Fault, isFault, isLostReply, isTransient } from '../soap/faults.ts';
import type { Call, Struct } from '../soap/request.ts';
import { UnknownOutcome } from '../soap/tasks.ts';
import type { Ref } from '../soap/value.ts';
import { creationOf } from '../specs/creation.ts';
import type { Vsphere } from '../vsphere.ts';
import { writeMark } from '../write-mark.ts';
import { complete, resumeVm } from './complete.ts';
import type { CreateSpec } from './resolve.ts';

const MOST_SENDS = 3;
/** A request whose reply was lost gets this long to show as a task. */
const TASK_LAG_SECONDS = 2;
/** The faults for a name that is taken. A second create may meet the files of the first before it meets the name. */
const NAME_TAKEN = ['DuplicateName', 'FileAlreadyExists', 'AlreadyExists'];

/** Makes one VM, and can undo that. It deletes only the VM that its task returned, or one that has its UUID. */
export class Builder {
  readonly #vsphere: Vsphere;
  readonly #spec: CreateSpec;
  readonly #context: CreateContext;
  /** The VM that this run is known to have made. */
  #made: Ref | undefined;
  /** The VM of `#made`, once it has been read. */
  #known: Vm | undefined;
  #wasAlreadyBegun = false;
  /** A task of ours may be running that nobody is following. */
  #inDoubt = false;

  constructor(vsphere: Vsphere, spec: CreateSpec, context: CreateContext) {
    this.#vsphere = vsphere;
    this.#spec = spec;
    this.#context = context;
  }

  /** `slots` limits how many VMs are being cloned at once. */
  async build(slots: LimitFunction): Promise<Vm> {
    const { settings } = this.#spec;
    const { signal } = this.#context;
    const outcome = await slots(() => this.#make());
    const vm = await this.#readAndMark(outcome);
    return keepingVm({ signal, when: isTransient }, () =>
      outcome instanceof Vm
        ? resumeVm(this.#vsphere, vm, settings, () => Promise.resolve(this.#spec), signal)
        : complete(this.#vsphere, vm, settings, signal),
    );
  }

  /** A VM that has just been made may not show at once. */
  #readNew(ref: Ref, signal: AbortSignal): Promise<Vm | undefined> {
    return pastLag(() => this.#vsphere.inventory.read(ref, signal), signal);
  }

  /** Reads the new VM, and marks it if it has no mark. A failure here does not mean that the VM is broken, so it is kept. */
  async #readAndMark(outcome: Ref | Vm): Promise<Vm> {
    const { name, mark } = this.#spec;
    const { signal } = this.#context;
    const vm =
      outcome instanceof Vm ? outcome : await keepingVm({ signal }, () => this.#readNew(outcome, signal));
    if (!vm) throw new VmKept('vSphere has made the VM, but does not show it');
    this.#known = vm;
    const uuid = vm.instanceUuid;
    if (vm.stored || vm.isTemplate || uuid === undefined) return vm;
    // Older vCenters leave out a clone's options, or give it a UUID of their own.
    const advice = `It has no mark, so the next run would take it for finished; remove it with -d ${name} first.`;
    await keepingVm({ signal, advice }, () =>
      writeMark(this.#vsphere, vm.ref, { ...mark, vm: uuid }, signal),
    );
    return keepingVm({ signal }, () => this.#vsphere.inventory.existing(vm, signal));
  }

  /** Resolves to the reference that the task returned, or to the VM if the task was not seen to end. */
  async #make(): Promise<Ref | Vm> {
    const { inventory, pendingClones } = this.#vsphere;
    const { signal, onUndo, log } = this.#context;
    signal.throwIfAborted();
    onUndo(`the VM ${this.#spec.name}`, (cleanup) => this.#undo(cleanup));
    for (const ref of this.#spec.pendingNamesakes) {
      const vm = await pendingClones.waitUntilMade(
        (limit) => inventory.read(ref, limit),
        this.#spec,
        this.#context,
      );
      if (vm) return this.#requireOurs(vm);
    }
    for (let sends = 1; ; sends++) {
      try {
        this.#made = await this.#send();
        return this.#made;
      } catch (error) {
        if (!isLostReply(error) && !isFault(error, ...NAME_TAKEN)) throw error;
        log('info', `${messageOf(error)}; looking for the VM`);
        const isDuplicate = isFault(error, 'DuplicateName');
        const vm = await this.#waitForNamesake(this.#context, isDuplicate && this.#inDoubt);
        // If every task was seen to end, a VM with our UUID is the remains of a failed one, and must not be used.
        if (vm && (this.#inDoubt || !this.#isOurs(vm))) return this.#requireOurs(vm);
        // A folder holds one VM of a name, so to send again cannot make two.
        const maySendAgain = !vm && (isLostReply(error) || isDuplicate);
        if (!maySendAgain || sends === MOST_SENDS) throw error;
      }
    }
  }

  /** Throws unless this run made the VM. The core resumes one that an earlier run began for the same node. */
  #requireOurs(vm: Vm): Vm {
    if (this.#isOurs(vm)) {
      this.#made = vm.ref;
      return vm;
    }
    const { mark } = this.#spec;
    const isSameNode = isForSameNode(vm.mark, coreMark(mark)) && vm.stored?.template === mark.template;
    if (!isSameNode || !(vm.halfMade || vm.isTemplate))
      throw new CloudError(`someone else has made a VM of this name meanwhile (${vm.id})`);
    this.#context.log('info', 'taking up the VM that an earlier run began');
    this.#wasAlreadyBegun = true;
    // A template looks whole as soon as its clone ends, but the steps after the clone have not run.
    throw new AlreadyBegun(vm.with({ halfMade: true }));
  }

  async #send(): Promise<Ref> {
    const { signal, onProgress } = this.#context;
    const creation = creationOf(this.#spec);
    const call = 'storageSpec' in creation ? await this.#askStorageDrs(creation.storageSpec) : creation;
    const activity = this.#spec.source ? 'cloning' : 'creating';
    try {
      const result = await this.#vsphere.tasks.run(call, signal, (percent) => onProgress(activity, percent));
      const ref = result?.ref ?? result?.at('vm')?.ref;
      if (!ref) throw new CloudError('the task did not say which VM it made');
      return ref;
    } catch (error) {
      this.#inDoubt ||= error instanceof UnknownOutcome || isLostReply(error);
      throw error;
    }
  }

  /** Storage DRS is asked just before the clone starts, so that it counts the clones that have started already. */
  async #askStorageDrs(storageSpec: Struct): Promise<Call> {
    const on = 'storageResourceManager';
    const question = { on, method: 'RecommendDatastores', with: { storageSpec } };
    const result = await this.#vsphere.session.query(question, this.#context.signal);
    const key = result?.at('recommendations.key')?.text;
    if (key !== undefined) return { on, method: 'ApplyStorageDrsRecommendation_Task', with: { key } };
    const refusal = result?.at('drsFault.faultsByVm.fault');
    if (NAME_TAKEN.includes(refusal?.at('fault')?.type ?? '')) throw Fault.localized(refusal);
    const reason = refusal?.at('localizedMessage')?.text ?? 'is it switched on for that cluster?';
    throw new CloudError(
      `Storage DRS recommends no datastore in '${this.#spec.settings.datastore}': ${reason}`,
    );
  }

  /** A clone that fails in its customization, or at power-on, leaves its VM. */
  async #undo(context: Context): Promise<void | false> {
    if (this.#wasAlreadyBegun) return false;
    const { signal } = context;
    const made = this.#made;
    const find = (): Promise<Vm | undefined> => {
      // This may be long after the create, and ESXi gives a deleted VM's reference to another.
      if (this.#known) return this.#vsphere.inventory.current(this.#known, signal);
      if (made) return this.#readNew(made, signal);
      return this.#inDoubt ? this.#waitForNamesake(context, false) : this.#namesake(signal);
    };
    const vm = await find();
    if (vm && (made || this.#isOurs(vm))) return this.#remove(vm, signal);
    if (!vm && made && !this.#known) throw new CloudError('vSphere has made it, but does not show it');
    if (!vm && !made && this.#inDoubt)
      throw new CloudError('it is not there yet, but vSphere may still be making it');
    return false;
  }

  async #remove(vm: Vm, signal: AbortSignal): Promise<void> {
    if (!this.#spec.mark.owed) return removeVm(this.#vsphere, vm, signal);
    await giveDisksBack(this.#vsphere, vm, signal);
    return removeVm(this.#vsphere, await this.#vsphere.inventory.existing(vm, signal), signal);
  }

  #isOurs({ props, stored }: Vm): boolean {
    const uuids = [stored?.vm, props.get('config.instanceUuid')?.text, props.get('config.uuid')?.text];
    return uuids.includes(this.#spec.mark.vm);
  }

  async #namesake(signal: AbortSignal): Promise<Vm | undefined> {
    const { session, inventory } = this.#vsphere;
    const args = { entity: this.#spec.folder, name: encodeName(this.#spec.name) };
    const child = await session.query({ on: 'searchIndex', method: 'FindChild', with: args }, signal);
    return child?.ref?.type === 'VirtualMachine' ? inventory.read(child.ref, signal) : undefined;
  }

  /** Resolves to the VM that has the name once no task is making it, whoever made it. */
  async #waitForNamesake(context: Context, certain: boolean): Promise<Vm | undefined> {
    if (this.#inDoubt) await sleep(TASK_LAG_SECONDS, context.signal);
    const expected = { mark: this.#spec.mark, certain };
    return this.#vsphere.pendingClones.waitUntilMade((signal) => this.#namesake(signal), expected, context);
  }
}
