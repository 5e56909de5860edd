import { placeOf, type VmSpec } from '../config/spec.ts';
import { LocalFiles } from '../deploy/local-files.ts';
import type { Payload } from '../deploy/payload.ts';
import { CloudError, SettingError } from '../driver/errors.ts';
import { localPath } from '../driver/text.ts';
import { child } from '../yaml/tree.ts';
import { MinionKeys } from './minion-keys.ts';
import type { Run } from './run.ts';

const CREDENTIAL_SETTINGS = [
  'key_filename',
  'ssh_keyfile',
  'key_passphrase',
  'password',
  'ssh_password',
  'ssh_agent',
];

export interface Prepared {
  readonly payloads: ReadonlyMap<VmSpec, Payload>;
  readonly keys: MinionKeys;
}

function logsIn({ settings, provider }: VmSpec): boolean {
  return settings.deploy || settings.inline_script.length > 0 || provider.driver.existingHosts === true;
}

/**
 * Checks all that can be checked on this machine, before any VM is made: scripts, files, keys and
 * directories. Problems join those of the configuration.
 */
export async function prepare(run: Run, specs: ReadonlySet<VmSpec>): Promise<Prepared> {
  const { site } = run;
  const keys = new MinionKeys(run.keys);
  keys.startFirst(specs, run.options.replaceKey, run.signal);
  const { diagnostics } = site;
  const searchPath = site.settings.deploy_scripts_search_path.map((path) =>
    localPath(path, { ...site, cwd: site.directory }),
  );
  const files = new LocalFiles(searchPath, site);
  const logins = [...specs].some(logsIn) ? await run.logins() : undefined;
  const payloads = new Map<VmSpec, Payload>();

  for (const spec of specs) {
    const report = (error: CloudError): void => {
      const setting = error instanceof SettingError ? error.setting : 'ssh_host';
      if (!spec.invalid.has(setting)) diagnostics.error(placeOf(spec, setting), error.message);
    };
    const installer = child(spec.merged, 'win_installer');
    if (installer && spec.settings.deploy) {
      diagnostics.error(
        installer,
        'cloudctl cannot install a minion on Windows yet; with deploy: False it only creates the VM',
      );
      continue;
    }
    try {
      if (logsIn(spec) && !CREDENTIAL_SETTINGS.some((setting) => spec.invalid.has(setting)))
        logins?.check(spec);
    } catch (error) {
      if (!(error instanceof CloudError)) throw error;
      report(error);
    }
    const payload = spec.settings.deploy ? files.payloadOf(spec, report) : undefined;
    if (!payload) continue;
    payloads.set(spec, payload);
    for (const [local] of payload.fileMap.missing.flatMap((entry) => [...entry])) {
      diagnostics.warn(placeOf(spec, 'file_map'), `${local} does not exist, and is not sent`);
    }
    if (spec.settings.make_minion && !spec.settings.minion?.has('master')) {
      diagnostics.warn(
        placeOf(spec, 'minion'),
        `profile '${spec.profile}' sets no minion.master, so its minions will look for a host named 'salt'`,
      );
    }
  }
  if (logins) run.requireWritable();
  return { payloads, keys };
}
