import {
  CloudError,
  type Cloud,
  type Data,
  type Driver,
  type ListContext,
  type Machine,
  type MachineContext,
  type Provider,
  type VmRequest,
} from 'cloudctl/driver';
import { mustRun, REBOOT } from './commands.ts';
import { FACTS, readFacts, readGrains } from './facts.ts';
import { inheritedHost, inheritedMachine } from './inherited.ts';
import { machineOf } from './machine.ts';
import { Records, type Host, type HostRecord } from './records.ts';
import { vmSettings, type Settings } from './settings.ts';
import { holdsKey, unsalt } from './unsalt.ts';
import { wake } from './wake.ts';

type Context = MachineContext<Settings>;

function recordOf({ name, mark, endpoint }: VmRequest<Settings>, provider: string): HostRecord {
  const enrolled = new Date().toISOString();
  return {
    name,
    provider,
    profile: mark.profile,
    minion_id: mark.minionId,
    keys: mark.keys && [...mark.keys],
    ...endpoint,
    enrolled,
    addresses: [],
    facts: {},
  };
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

  const inherited = new Map<string, Host>();
  const list = async ({ minions }: ListContext): Promise<Machine[]> => {
    const recorded = records.all();
    const known = new Set(recorded.flatMap(({ name, minion_id: id }) => [name, id]));
    const machines = recorded.filter(isMine).map(machineOf);
    for (const [id, minion] of (await minions?.()) ?? []) {
      const host = known.has(id) ? undefined : inheritedHost(id, minion);
      if (!host || !isMine(host)) continue;
      inherited.set(id, host);
      machines.push(inheritedMachine(host, minion.grains));
    }
    return machines;
  };

  return {
    list,
    find: async (name) => [mine(name) ?? []].flat(),
    read: async ({ name }) => mine(name),
    scopeOf: () => alias,
    // Nothing is recorded before `enrol`, so a mistyped address leaves no trace.
    create: async (vm) => ({ ...machineOf({ ...recordOf(vm, alias), unfinished: false }), mark: undefined }),
    wake: ({ settings }, context) => wake(settings, context),
    enrolReads: FACTS,
    enrol: async (vm, { guest }) => {
      const salted = inherited.get(vm.name);
      if (salted && !(await holdsKey(salted, await guest())))
        throw new CloudError(
          "the host at its address does not have this minion's key, so it is left as it is",
        );
      const record = { ...recordOf(vm, alias), ...(await readFacts(await guest())) };
      records.begin(record);
      return machineOf({ ...record, unfinished: true });
    },
    finish: async ({ name }, key) => records.finish(name, key),
    destroy: async (machine, context) => {
      const host = records.get(machine.name) ?? inherited.get(machine.name);
      if (host) await unsalt(host, records.all(), context);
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
          const host = inherited.get(name);
          if (host && !(await holdsKey(host, await guest())))
            throw new CloudError(
              "the host at its address does not have this minion's key, so it is not rebooted",
            );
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
  differences: [
    { setting: 'remove_config_on_destroy', text: 'works over SSH, and not by a job on the master' },
    { setting: 'wol_sender_node', text: 'is logged in to over SSH, and not sent a job by the master' },
  ],
  defaults: { ssh_connect_timeout: 30 },
  open,
};
