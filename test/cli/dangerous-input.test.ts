// What destroys, or overrides a check, must be typed out.
import { describe, expect, test } from 'vitest';
import { cloudSite } from '../support/cloud-site.ts';

/** The map's nodes `a` and `b` exist, and so does `stray`, which `--hard` would destroy. */
async function runningSite(Saltfile = {}) {
  const { cloud, site } = cloudSite({ cloud: { enable_hard_maps: true }, 'site.map': 'vm: [a, b]' });
  await site.call('-p vm a b stray');
  site.write({ Saltfile: { cloudctl: Saltfile } });
  cloud.calls = [];
  return { cloud, site };
}

/** How the command ends on such a site, and what it asks of the cloud. */
async function attempt(args, Saltfile) {
  const { cloud, site } = await runningSite(Saltfile);
  const { code, stderr } = await site.call(args);
  return { code, stderr, calls: cloud.calls };
}

const refusal = (message) => ({ code: 64, stderr: expect.stringContaining(message), calls: [] });

describe("a Saltfile's map", () => {
  test.each([
    ['-d -y', '--destroy needs the names of VMs, or a typed -m'],
    ['-a destroy -y', '--action needs the names of VMs, or a typed -m'],
    ['-a stop -y', '--action needs the names of VMs, or a typed -m'],
    ['-a bootstrap -y', '--action needs the names of VMs, or a typed -m'],
    ['-a label text=x -y', '--action needs the names of VMs, or a typed -m'],
    ['--hard -y', '--hard needs a typed -m'],
  ])('is not enough for %s', async (args, message) => {
    expect(await attempt(args, { map: 'site.map' })).toEqual(refusal(message));
  });

  test.each(['-a show_instance', '-d --plan', '--hard --plan', '-Q', '-y'])('serves %s', async (args) => {
    const { cloud, site } = await runningSite({ map: 'site.map' });
    expect(await site.call(args)).toMatchObject({ code: 0, stdout: expect.stringContaining('"b"') });
    expect(cloud.names).toEqual(['a', 'b', 'stray']);
  });

  test('stands in the way of neither a typed name nor a typed map', async () => {
    const { cloud, site } = await runningSite({ map: 'site.map' });
    await site.call('-d a -y');
    expect(cloud.names).toEqual(['b', 'stray']);
    await site.call('-d -m site.map -y');
    expect(cloud.names).toEqual(['stray']);
  });
});

test.each([
  [['-d', '', '-m', 'site.map'], 'one of the names is empty'],
  [['-d', ' '], 'one of the names is empty'],
  [['-a', 'destroy', '', '-m', 'site.map'], 'one of the names is empty'],
  [['-d', '-m', ''], 'the value of --map is empty'],
  [['-d', 'a', '--map='], 'the value of --map is empty'],
  [['-d', '-m', 'site.map', '-p', ''], 'the value of --profile is empty'],
  [['-d', 'a', '-c', ''], 'the value of --config-dir is empty'],
])('the empty word in %j is refused', async (words, message) => {
  expect(await attempt([...words, '-y'], { map: 'site.map' })).toEqual(refusal(message));
});

describe('an abbreviation', () => {
  test.each([
    ['--replace- a', '--replace-key'],
    ['--pru', '--prune'],
    ['--exe true', '--exec'],
    ['--no-pre', '--no-precheck'],
    ['--on destroy', '--on-failure'],
    ['--on-fail=destroy', '--on-failure'],
  ])('such as %s does not stand for %s', async (typed, flag) => {
    expect(await attempt(`-m site.map -y ${typed}`)).toEqual(refusal(`${flag}, type it in full`));
  });

  test("works for salt-cloud's flags, beside the others in full", async () => {
    const { cloud, site } = await runningSite();
    const { code } = await site.call(
      '--dest --ma site.map --assume --no-precheck --on-failure=keep --replace-key',
    );
    expect(code).toBe(0);
    expect(cloud.names).toEqual(['stray']);
  });
});
