// What would make a create fail, as far as can be told without asking libvirt.
import { readUserData, SettingError, type BasePaths } from 'cloudctl/driver';
import { readImageFile, sourceOf } from './create/image-file.ts';
import { parseUrl } from './rpc/url.ts';
import { entryOf, type ProviderSettings, type Request } from './settings.ts';

/** Disks are named up to `vdz`, and the system disk and the seed take two of those names. */
const MOST_VOLUMES = 20;

function problemsOf(check: () => unknown): SettingError[] {
  try {
    check();
    return [];
  } catch (error) {
    if (error instanceof SettingError) return [error];
    throw error;
  }
}

export function checkProvider({ url }: ProviderSettings): SettingError[] {
  return problemsOf(() => parseUrl(url));
}

export function checkVm(vm: Request, paths: BasePaths): SettingError[] {
  const { settings, login } = vm;
  const { base_domain: base, volumes } = settings;
  const disks = volumes.map(entryOf);
  const hasUserData = (settings.userdata ?? settings.userdata_file) !== undefined;
  const usesImage = base === undefined && settings.image !== undefined;
  const rules: [setting: string, broken: boolean, message: string][] = [
    [
      'image',
      base === undefined && !usesImage,
      "set 'image' to start from a cloud image, or 'base_domain' to clone a domain",
    ],
    ['base_domain', base === vm.name, `${vm.name} cannot be a clone of itself`],
    [
      'name',
      !/^\w[\w.+-]{0,127}$/.test(vm.name),
      `the name '${vm.name}' may have only letters, digits and . _ + -`,
    ],
    [
      'key_filename',
      usesImage && login.wanted && login.publicKey === undefined && !hasUserData,
      "a cloud image lets nobody in until it is given a key; set 'key_filename', or make the login in 'userdata'",
    ],
    [
      'volumes',
      usesImage && disks.includes(settings.image ?? ''),
      `'${settings.image}' is the VM's image, so it cannot be a data disk too`,
    ],
    ['networks', settings.networks?.length === 0, "'networks' needs at least one network"],
    ['volumes', volumes.length > MOST_VOLUMES, `a VM can have ${MOST_VOLUMES} data disks`],
    ['volumes', new Set(disks).size < disks.length, "two entries of 'volumes' name the same disk"],
  ];
  const problems = rules.flatMap(([setting, broken, message]) =>
    broken ? new SettingError(setting, message) : [],
  );
  const checkImage = (): unknown => {
    const source = sourceOf(settings, paths);
    return source.kind === 'file' && readImageFile(source.path);
  };
  return [
    ...problems,
    ...(usesImage ? problemsOf(checkImage) : []),
    ...problemsOf(() => readUserData(settings, vm.renderUserData, paths)),
  ];
}
