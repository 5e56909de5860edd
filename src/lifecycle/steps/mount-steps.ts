// The step that mounts a VM's data disks. ../steps.ts gives its place.
import { mountDisks } from '../../deploy/mount-disks.ts';
import { acrossReboots } from '../host-login.ts';
import type { Step } from '../run-steps.ts';
import type { VmState } from '../state.ts';

/** It waits for cloud-init, which may be formatting or mounting disks too. */
export const mount: Step<VmState> = {
  event: 'mount',
  label: 'mounting its disks',
  async run(vm) {
    const { cloud, machine, spec, onWaiting } = vm;
    const { signal } = vm.context;
    const disks = await vm.askCloud(
      async (context) => (await cloud.attachedDisks?.(machine, spec.driverSettings, context)) ?? [],
      signal,
    );
    await acrossReboots(vm, async (os) => {
      await os.awaitFirstBoot();
      await mountDisks(os, disks, {
        isUpdate: vm.isDue('update'),
        seconds: spec.settings.disk_timeout,
        signal,
        onWaiting,
      });
    });
  },
};
