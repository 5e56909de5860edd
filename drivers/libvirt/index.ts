import {
  CloudError,
  lazyCloud,
  type Action,
  type Arguments,
  type Cloud,
  type Driver,
  type Provider,
} from 'cloudctl/driver';
import { checkProvider, checkVm } from './check.ts';
import type { Vm } from './machine.ts';
import { providerSettings, vmSettings, type ProviderSettings, type VmSettings } from './settings.ts';

function isForced({ force = 'false' }: Arguments): boolean {
  if (!/^(?:true|false)$/i.test(force)) throw new CloudError("'force' must be True or False");
  return force.toLowerCase() === 'true';
}

function open(provider: Provider<ProviderSettings>): Cloud<VmSettings, Vm> {
  const basesOfNodes = new Set<unknown>();
  const { loaded, ...cloud } = lazyCloud(async () =>
    (await import('./cloud.ts')).cloudOf(provider, basesOfNodes),
  );
  const power = (...steps: ('stop' | 'start')[]): Action<VmSettings, Vm> => ({
    arguments: steps.includes('stop') ? ['force'] : [],
    async run(vm, args, context) {
      const hypervisor = await loaded(context);
      if (steps.includes('stop')) await hypervisor.stop(vm, isForced(args), context);
      if (steps.includes('start')) await hypervisor.start(vm, context);
      return true;
    },
  });
  return {
    ...cloud,
    reserve: ({ base_domain: base }) => void basesOfNodes.add(base),
    // libvirt's own reboot only asks the guest, and does not say whether that has heard.
    actions: { start: power('start'), stop: power('stop'), reboot: power('stop', 'start') },
    functions: { avail_images: { run: async (_args, context) => (await loaded(context)).images(context) } },
  };
}

/** Virtual machines under QEMU and KVM, through the protocol of libvirt's daemon. */
export const libvirt: Driver<typeof providerSettings, typeof vmSettings> = {
  name: 'libvirt',
  replaces: true,
  providerSettings,
  vmSettings,
  differences: [
    { setting: 'base_domain', text: 'must be shut off, and is never destroyed' },
    { setting: 'ip_source', text: "adds no 'clean-traffic' filter to the clone's cards" },
  ],
  unusedSettings: [
    {
      names: ['size'],
      severity: 'warning',
      reason: 'is ignored, as in salt-cloud; use num_cpus, memory and disk_size',
    },
  ],
  defaults: { wait_for_ip_interval: 0.25 },
  synonyms: { private_key: 'key_filename' },
  checkProvider,
  checkVm,
  boot: () => 'wait-for-ip',
  dataDisks: ({ volumes = [] }) => volumes.map((disk) => ({ ...disk, setting: 'volumes' })),
  open,
};
