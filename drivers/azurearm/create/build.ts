import type { VirtualMachine } from '@azure/arm-compute';
import type { NetworkInterface, PublicIPAddress } from '@azure/arm-network';
import { CloudError, type Context, type CreateContext, type Machine } from 'cloudctl/driver';
import { ifPresent, type Arm, type Options } from '../api/arm.ts';
import { deletePart, deleteVm, pastReservation, putNic, type Deletable } from '../api/parts.ts';
import { ArmError } from '../api/errors.ts';
import { idOf, partsOf, sameId } from '../api/ids.ts';
import { machineOf, Networking, primaryFirst } from '../machine.ts';
import { isFromAttempt } from '../marks.ts';
import type { Blueprint, NicPlan } from './blueprint.ts';
import { extensionBody, guardBody, nicBody, publicIpBody, vmBody } from './bodies.ts';
import { osDiskName } from './layout.ts';

/** Unlike `Promise.all`, it lets every write end before a failure starts the undo. */
async function allEnded<T>(work: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

/** Sends a blueprint's requests. Each undo is recorded before its request, whose outcome may never be known. */
class Builder {
  readonly #arm: Arm;
  readonly #plan: Blueprint;
  readonly #context: CreateContext;
  /** Another run made the VM first. The parts have the same names, so they are now that VM's. */
  #outrun = false;

  constructor(arm: Arm, plan: Blueprint, context: CreateContext) {
    this.#arm = arm;
    this.#plan = plan;
    this.#context = context;
  }

  async build(): Promise<Machine> {
    const { nics } = this.#plan;
    const [, ...ips] = await allEnded([this.#guard(), ...nics.map((nic) => this.#publicIp(nic))]);
    const made = await allEnded(nics.map((nic) => this.#nic(nic)));
    const vm = await this.#vm();
    await this.#extension();
    const running = { statuses: [{ code: 'PowerState/running' }] };
    return machineOf(
      vm,
      new Networking(
        made,
        ips.filter((ip) => ip !== undefined),
      ),
      running,
    );
  }

  #onUndo(what: string, undo: (context: Context) => Promise<unknown>): void {
    this.#context.onUndo(what, async (context) => {
      if (!this.#outrun) await undo(context);
    });
  }

  #undoByDeleting(type: Deletable, id: string): void {
    this.#onUndo(id, (context) => deletePart(this.#arm, type, id, context));
  }

  async #guard(): Promise<undefined> {
    const { ownGuard, group } = this.#plan;
    if (!ownGuard) return;
    const [client, { name }] = [this.#arm.network.networkSecurityGroups, partsOf(ownGuard.id)];
    if (!ownGuard.exists) this.#undoByDeleting('securityGroup', ownGuard.id);
    await this.#arm.put(
      ownGuard.id,
      this.#context,
      (options) => client.beginCreateOrUpdate(group, name, guardBody(this.#plan), options),
      (options) => client.get(group, name, options),
    );
  }

  async #publicIp({ publicIp, ipName: name }: NicPlan): Promise<PublicIPAddress | undefined> {
    if (!publicIp || publicIp.existing) return publicIp?.existing;
    const [client, { group }] = [this.#arm.network.publicIPAddresses, this.#plan];
    this.#undoByDeleting('publicIp', publicIp.id);
    return this.#arm.put(
      publicIp.id,
      this.#context,
      (options) => client.beginCreateOrUpdate(group, name, publicIpBody(this.#plan), options),
      (options) => client.get(group, name, options),
    );
  }

  #nic(nic: NicPlan): Promise<NetworkInterface> {
    const { existing } = nic;
    const formerIp = primaryFirst(existing?.ipConfigurations)[0]?.publicIPAddress?.id;
    if (formerIp !== undefined && !sameId(formerIp, nic.publicIp?.id))
      this.#context.log(
        'warning',
        `the profile does not ask for ${formerIp}, so it is taken off the NIC; it stays, and is billed`,
      );
    if (existing)
      this.#onUndo(`the changes to ${nic.id}`, (context) => putNic(this.#arm, nic.id, existing, context));
    else this.#undoByDeleting('nic', nic.id);
    return putNic(this.#arm, nic.id, nicBody(this.#plan, nic), this.#context);
  }

  async #vm(): Promise<VirtualMachine> {
    const {
      id,
      group,
      attempt,
      dataDisks,
      vm: { name },
    } = this.#plan;
    const client = this.#arm.compute.virtualMachines;
    const read = (options: Options): Promise<VirtualMachine> => client.get(group, name, options);
    const newDisks = [
      osDiskName(name, attempt),
      ...dataDisks.filter(({ createOption }) => createOption !== 'Attach').map((disk) => disk.name ?? ''),
    ];
    for (const disk of newDisks)
      this.#undoByDeleting('disk', idOf(this.#arm.subscription, group, 'disk', disk));
    this.#onUndo(id, async (context) => {
      const vm = await ifPresent(read({ abortSignal: context.signal }));
      this.#outrun = vm !== undefined && !isFromAttempt(vm.tags, attempt);
      if (!vm || this.#outrun) return;
      // An image can bring data disks of its own, under names that Azure chooses.
      for (const { createOption, name: disk = '' } of vm.storageProfile?.dataDisks ?? []) {
        if (createOption === 'FromImage' && !newDisks.includes(disk))
          this.#undoByDeleting('disk', idOf(this.#arm.subscription, group, 'disk', disk));
      }
      await deleteVm(this.#arm, id, context, { force: true });
    });

    const begin = (options: Options): ReturnType<typeof client.beginCreateOrUpdate> =>
      client.beginCreateOrUpdate(group, name, vmBody(this.#plan), { ...options, ifNoneMatch: '*' });
    try {
      return await pastReservation(this.#context, () => this.#arm.put(id, this.#context, begin, read));
    } catch (error) {
      // A request that was sent again, because its reply was lost, is refused on account of its own VM.
      const vm =
        error instanceof ArmError && error.status === 412
          ? await ifPresent(read({ abortSignal: this.#context.signal }))
          : undefined;
      if (!vm) throw error;
      if (!isFromAttempt(vm.tags, attempt))
        throw new CloudError(`someone else has just created a VM named ${name} in group '${group}'`, {
          cause: error,
        });
      return this.#arm.watch(id, this.#context, read);
    }
  }

  async #extension(): Promise<void> {
    const { id, group, userScript, vm } = this.#plan;
    if (!userScript) return;
    const [client, name] = [this.#arm.compute.virtualMachineExtensions, `${vm.name}_custom_userdata_script`];
    await this.#arm.put(
      `${id}/extensions/${name}`,
      this.#context,
      (options) => client.beginCreateOrUpdate(group, vm.name, name, extensionBody(this.#plan), options),
      (options) => client.get(group, vm.name, name, options),
    );
  }
}

export function build(arm: Arm, plan: Blueprint, context: CreateContext): Promise<Machine> {
  return new Builder(arm, plan, context).build();
}
