import { libvirt } from '../../../drivers/libvirt/index.ts';
import { describeDriver } from '../../conformance/suite.ts';
import { useHypervisor } from './hypervisor.ts';
import { relay } from './relay.ts';

const lab = useHypervisor();

/** The suite wants an empty cloud, and the lab has a template. */
const withoutTemplate = {
  ...libvirt,
  open(provider) {
    const cloud = libvirt.open(provider);
    return {
      ...cloud,
      list: async (context) => (await cloud.list(context)).filter(({ name }) => name !== 'template'),
    };
  },
};

describeDriver(withoutTemplate, async () => {
  const way = await relay(lab, { obeys: true });
  return {
    providerSettings: { url: way.url },
    vmSettings: { image: 'blank.qcow2', memory: '32', volumes: [{ size: '1' }], cleanup_data_disks: true },
    driftedSettings: {
      image: 'debian-12.qcow2',
      memory: '64',
      num_cpus: '2',
      disk_size: '11',
      networks: ['other'],
      volumes: [{ size: '2GB' }],
    },
    updatedSettings: { memory: '64', num_cpus: '2', volumes: [{ size: '2' }, { size: '1' }] },
    breakListing: () => way.cut(),
    leftovers: () => lab.added(),
  };
});
