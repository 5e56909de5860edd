// The lab runs these cases against the real services. The stand-in gives a quicker answer.
import { randomUUID } from 'node:crypto';
import { openstack } from '../../drivers/openstack/index.ts';
import { lifelike } from '../openstack/lifelike.ts';
import { describeDriver } from './suite.ts';

describeDriver(openstack, async () => {
  const { cloud } = await lifelike();
  const auth = { auth_url: `${cloud.url}/v3`, username: 'me', password: 'secret', project_name: 'demo' };
  return {
    providerSettings: { auth },
    vmSettings: {
      image: 'debian-12',
      size: 'm1.small',
      auto_ip: false,
      extra: new Map([['networks', 'none']]),
    },
    driftedSettings: { size: 'm1.large' },
    updatedSettings: { size: 'm1.large', tags: ['blue'] },
    otherPlace: { vmSettings: { instance_id: randomUUID() } },
    breakListing: () => cloud.on(/^GET \S+servers/, () => [403, {}]),
    leftovers: () => [...cloud.servers, ...cloud.ips, ...cloud.volumes].map(({ id }) => id),
  };
});
