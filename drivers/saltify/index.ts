import {
  CloudError,
  messageOf,
  type Cloud,
  type Data,
  type Driver,
  type Machine,
  type MachineContext,
  type Provider,
  type VmRequest,
} from 'cloudctl/driver';
import { mustRun, REBOOT, REMOVE_CONFIG, SHUT_DOWN } from './commands.ts';
import { readFacts, readGrains } from './facts.ts';
import { machineOf } from './machine.ts';
import { Records, type Host, type HostRecord } from './records.ts';
import { vmSettings, type Settings } from './settings.ts';
import { wake } from './wake.ts';

type Context = MachineContext<Settings>;

function recordOf({ name, mark, endpoint }: VmRequest<Settings>, provider: string): HostRecord {
  const enrolled = new Date().toISOString();
  return {
    name,
    provider,
    profile: mark.profile,
    minion_id: mark.minionId,
    ...endpoint,
    enrolled,
    addresses: [],
    facts: {},
  };
}

/** A later name for the same host, whose minion is the one that is on it now. */
function successorOf(host: Host, hosts: readonly Host[]): Host | undefined {
  const sameHost = (other: Host): boolean =>
    other.host === host.host &&
    other.port === host.port &&
    other.facts['nodename'] === host.facts['nodename'];
  return hosts.find((other) => other.name !== host.name && sameHost(other) && other.enrolled > host.enrolled);
}

async function unsalt(machine: Machine, { settings, guest }: Context): Promise<void> {
  if (!settings.remove_config_on_destroy && !settings.shutdown_on_destroy) return;
  const shell = await guest().catch((error: unknown) => {
    const advice = `If the host is gone, set remove_config_on_destroy and shutdown_on_destroy to False, and destroy will only forget ${machine.name}.`;
    throw error instanceof CloudError
      ? new CloudError(`${messageOf(error)}\n${advice}`, { cause: error })
      : error;
  });
  if (settings.remove_config_on_destroy)
    await mustRun(shell, "remove the minion's configuration", REMOVE_CONFIG);
  if (settings.shutdown_on_destroy)
    await mustRun(shell, 'shut the host down', SHUT_DOWN, { mayDisconnect: true });
}

async function describe(host: Host, { hasCredentials, guest, log }: Context): Promise<Data> {
  if (!(await hasCredentials())) {
    log(
      'warning',
      'its profile has no credentials, so this is what was recorded when it was deployed; with its map given by -m, the host itself is asked',
    );
    return machineOf(host).details;
  }
  const shell = await guest();
  const { details, summary } = machineOf({ ...host, ...(await readFacts(shell)) });
  return { ...details, ...(await readGrains(shell)), ...summary };
}

function open({ alias, aliases, profiles, directories }: Provider<unknown>): Cloud<Settings> {
  const records = new Records(directories);
  // A host whose provider was renamed must not vanish, so the first alias takes it in.
  const isMine = ({ provider }: Host): boolean =>
    provider === alias || (!aliases.includes(provider) && alias === aliases[0]);
  const mine = (name: string): Machine | undefined => {
    const host = records.get(name);
    return host && isMine(host) ? machineOf(host) : undefined;
  };

  return {
    list: async () => records.all().filter(isMine).map(machineOf),
    find: async (name) => [mine(name) ?? []].flat(),
    read: async ({ name }) => mine(name),
    scopeOf: () => alias,
    // Nothing is recorded before `enrol`, so a mistyped address leaves no trace.
    create: async (vm) => ({ ...machineOf({ ...recordOf(vm, alias), unfinished: false }), mark: undefined }),
    wake: ({ settings }, context) => wake(settings, context),
    enrol: async (vm, { guest }) => {
      const record = { ...recordOf(vm, alias), ...(await readFacts(await guest())) };
      records.begin(record);
      return machineOf({ ...record, unfinished: true });
    },
    finish: async ({ name }) => records.finish(name),
    destroy: async (machine, context) => {
      const host = records.get(machine.name);
      const successor = host && successorOf(host, records.all());
      if (successor) context.log('warning', `the host is now ${successor.name}, so it is left as it is`);
      else if (host) await unsalt(machine, context);
      records.forget(machine.name);
      return { Destroyed: `${machine.name} was destroyed.` };
    },
    actions: {
      show_instance: {
        readOnly: true,
        run: async ({ name, details }, _args, context) => {
          const host = records.get(name);
          return new Map([[name, host ? await describe(host, context) : details]]);
        },
      },
      reboot: {
        run: async ({ name }, _args, { guest }) => {
          await mustRun(await guest(), 'reboot the host', REBOOT, { mayDisconnect: true });
          return new Map([[name, true]]);
        },
      },
    },
    functions: {
      avail_images: { run: async () => ({ Profiles: profiles }) },
      avail_sizes: { run: async () => ({}) },
      avail_locations: { run: async () => ({}) },
    },
  };
}

/** Salts hosts that exist already, over SSH. */
export const saltify: Driver<{}, typeof vmSettings> = {
  name: 'saltify',
  providerSettings: {},
  vmSettings,
  existingHosts: true,
  defaults: { ssh_connect_timeout: 30 },
  open,
};
