import { expect } from 'vitest';
import { lifelike } from '../../openstack/lifelike.ts';

export const ATTACHED = 'os-extended-volumes:volumes_attached';
export const BLANK = { source_type: 'blank', destination_type: 'volume', boot_index: -1, volume_size: 2 };
export const PLAN = '-m site.map --plan --detailed-exitcode';

/** The server `a`, made from this node. `change` lays other settings over the node. */
export async function made(node, prepare = () => undefined) {
  const scene = await lifelike();
  const { cloud, site } = scene;
  prepare(cloud);
  const change = (settings) => site.write({ 'site.map': { vm: { a: { ...node, ...settings } } } });
  const succeeds = async (words) => {
    const result = await site.call(words);
    expect(result.code, result.stdout + result.stderr).toBe(0);
    return result;
  };
  /** The error of a command that must fail before it changes anything. */
  const refusal = async (words) => {
    cloud.requests.length = 0;
    const { code, json } = await site.call(words);
    expect([code, cloud.matching(/^(?!GET|POST \S+tokens)/).map(({ line }) => line)]).toEqual([1, []]);
    return json.a.Error;
  };
  const limit = (service, absolute) =>
    cloud.on(new RegExp(`^GET \\S+${service}\\S+limits`), () => [200, { limits: { absolute } }]);
  /** Leaves the server and its volumes as salt-cloud would have made them. */
  const forget = () => {
    for (const each of [...cloud.servers, ...cloud.volumes]) each.metadata = {};
    for (const ip of cloud.ips) ip.description = '';
  };
  change({});
  await succeeds('-m site.map -y');
  return { ...scene, change, succeeds, refusal, limit, forget, server: cloud.servers[0] };
}
