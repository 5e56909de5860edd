// A cloud, its hosts, one master's keys and a map, and the two machines that run cloudctl on them.
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { AlreadyBegun, CloudError, isForSameNode, keyFingerprint } from 'cloudctl/driver';
import { ChangingCloud } from '../../support/changing-cloud.ts';
import { Site } from '../../support/site.ts';
import { faultsOfBatch, faultsOfDisks, faultsOfSecondTry, selectedBy } from './change-rules.ts';
import { cloudInTurns } from './edges.ts';
import { Guest, MASTER } from './guest.ts';
import { faultsAtExit, faultsAtRest, isKeyOutOfSight, mayRemove } from './rules.ts';
import { currentRun, interleave, Run } from './runs.ts';
import { NAMES, wordsOf } from './steps.ts';

const FILES = {
  cloud: { output: 'json', enable_hard_maps: true },
  'cloud.providers': { sky: { driver: 'memory' } },
  'cloud.profiles': { vm: { provider: 'sky', image: 'debian', script: 'stand-in', minion_start_timeout: 3 } },
  'cloud.deploy.d/stand-in.sh': '#!/bin/sh\n',
};

/** They share the master's keys, and each has its own cache and locks. */
export function twoRunners() {
  const first = new Site(FILES);
  return [first, new Site({ ...FILES, 'cloud.conf.d/10-keys.conf': { pki_dir: first.path('pki') } })];
}

function settingsOf({ master, role, tasks, ...plain }) {
  return {
    ...plain,
    minion: { master },
    grains: { role },
    ...(tasks.includes('inline_script') && { inline_script: ['true'] }),
    ...(tasks.includes('start_action') && { start_action: 'state.apply' }),
  };
}

export class World {
  cloud = new ChangingCloud();
  /** By name: each data disk, the run that made it, and its size when last seen. */
  disks = new Map();
  guests = [];
  /** Each foreign VM, with a copy of it as it was made. */
  foreign = new Map();
  keysMade = 0;
  /** The calls of the step in progress, and the rules that it has broken. */
  trace = [];
  faults = [];
  /** See `isKeyOutOfSight`. The step is checked, and its sequence ends there. */
  hasKeyOutOfSight = false;

  /** `met` collects the situations that the sequences have come upon. */
  constructor(runners, nodes, met) {
    Object.assign(this, { runners, met });
    const { cloud } = this;
    const { open } = cloud.driver;
    Object.assign(cloud.driver, { namesAreScoped: true, open: (provider) => cloudInTurns(open(provider)) });
    cloud.on = {
      create: (name) => (
        this.afterCall(currentRun()),
        currentRun().call('add VM', name, () => this.#refuseNamesake(name))
      ),
      // A disk comes and goes before its VM does, and that must be put down to the right run.
      destroy: () => this.afterCall(currentRun()),
      ...Object.fromEntries(
        ['stop', 'resize', 'start'].map((part) => [
          part,
          (name) => (this.afterCall(currentRun()), currentRun().call(part, name)),
        ]),
      ),
      read: (name) => this.#noteRead(name),
      'destroy-nic': (name) => (this.afterCall(currentRun()), currentRun().call('remove card', name)),
    };
    for (const runner of runners) runner.drivers = cloud.catalog;
    this.#remove('pki', 'cache', 'log');
    runners[0].write({ 'pki/master.pub': 'of-the-master', 'pki/minions/laptop': 'accepted-by-hand' });
    this.#writeMap(nodes);
  }

  key(path) {
    const [site] = this.runners;
    return existsSync(site.path('pki', path)) ? site.read(`pki/${path}`) : undefined;
  }

  ownGuests(name) {
    return this.guests.filter(({ maker, vm }) => maker && vm.name === name);
  }

  /** All that the cloud and the master have for this name. */
  remainsOf(name) {
    const notes = this.runners[0].path('pki/cloudctl-destroying');
    const isNoted = (file) => this.key(`cloudctl-destroying/${file}`).includes(`"${name}"`);
    const remains = {
      VM: this.ownGuests(name).length > 0,
      'network card': this.cloud.nics.has(name),
      'accepted key': this.key(`minions/${name}`),
      'pending key': this.key(`minions_pre/${name}`),
      'note of a destroy': existsSync(notes) && readdirSync(notes).some(isNoted),
    };
    return Object.keys(remains).filter((what) => remains[what]);
  }

  /** Brings the hosts into line with what a call has done to the cloud. */
  afterCall(run) {
    const { vms } = this.cloud;
    for (const guest of this.guests.filter(({ vm }) => !vms.includes(vm))) {
      if (!mayRemove(run, guest)) this.faults.push(`${guest.vm.name} was destroyed unasked`);
      if (guest.bootstrap) guest.bootstrap.wasCutOff = !guest.bootstrap.connection.hasEnded;
      for (const connection of guest.connections) connection.drop();
      run.removed.push(guest);
    }
    this.guests = vms.map((vm) => this.guests.find((guest) => guest.vm === vm) ?? new Guest(this, vm, run));
    for (const guest of this.guests) if (guest.maker) guest.readMark();
    this.faults.push(...faultsOfDisks(this, run), ...faultsOfBatch(this, run));
  }

  /** Throws if the step breaks a rule. */
  async take(step) {
    this.trace = [];
    if (step.kind === 'run') await this.#runAndRepeat(step);
    if (step.kind === 'edit all') this.#editAll(step.changes);
    if (step.kind === 'edit') this.#writeMap({ ...this.nodes, [step.name]: step.node });
    if (step.kind === 'drop') this.#dropNode(step.name);
    if (step.kind === 'mend') this.#editAll({ master: MASTER });
    if (step.kind === 'delete the cache') this.#remove('cache');
    if (step.kind === 'foreign') this.#addForeign(step);
    this.#offerKeys();
    this.faults.push(...faultsAtRest(this));
    if (this.faults.length > 0) throw new Error([...new Set(this.faults), '', ...this.trace].join('\n'));
  }

  /** The last map names every node that there has been. */
  async destroyAll() {
    const node = { master: MASTER, role: 'plain', image: 'debian', tasks: [] };
    this.#writeMap(Object.fromEntries(NAMES.map((name) => [name, node])));
    for (const command of ['unprotect', 'destroy'])
      await this.take({ kind: 'run', plans: [{ command, flags: [] }], runner: 0, order: 0 });
  }

  /** The second try is on the other machine. */
  async #runAndRepeat(step) {
    const atFirst = [...this.guests];
    const [first] = await this.#run(step);
    if (!first.plan.again || !first.wasHit) return;
    const between = this.guests.map((guest) => ({ guest, isDown: guest.maker && guest.isDown }));
    const [second] = await this.#run({
      ...step,
      plans: [{ ...first.plan, mishap: undefined }],
      runner: step.runner + 1,
    });
    this.faults.push(...faultsOfSecondTry(this, second, atFirst, between));
  }

  #noteStart(run) {
    run.down = selectedBy(run).filter((name) => this.ownGuests(name)[0]?.isDown ?? true);
    for (const guest of this.guests.filter(({ maker }) => maker)) {
      const { image, mark, name } = guest.vm;
      guest.hadToGo = mark.destroying || image !== this.nodes[name]?.image;
      if (mark.undeployed) run.undeployed.add(name);
      if ((!mark.unfinished && !mark.undeployed) || guest.isUpdating) run.settled.add(guest);
    }
  }

  async #run({ plans, runner, order }) {
    const runs = plans.map((plan, index) => new Run(this, 'AB'[index], plan));
    const before = [...this.guests];
    for (const run of runs) this.#noteStart(run);
    const perform = async (run, index) => {
      try {
        await run.start(this.runners[(runner + index) % 2], wordsOf(run.plan));
        if (run.wasHit)
          for (const word of [run.plan.command, ...run.plan.flags])
            this.met.add(`${run.plan.mishap.what} in ${word}`);
        if (run.isDead) return;
        const { code, stdout, stderr } = run.result;
        this.trace.push(`${run.label} exits ${code}:\n${stderr}`);
        for (const notice of [
          'waiting for it',
          'drift:',
          'spared by --hard',
          'spared by --prune',
          'it is protected',
          '"Removed"',
        ])
          if ((stdout + stderr).includes(notice)) this.met.add(notice);
        this.faults.push(...faultsAtExit(this, run, runs[1 - index], before));
      } finally {
        run.isOver = true;
        run.onChange();
      }
    };
    await Promise.all([...runs.map(perform), interleave(runs, order)]);
    const [destroy, apply] = ['destroy', 'apply'].map((verb) =>
      runs.find(({ plan }) => plan.command === verb),
    );
    if (!destroy || !apply) return runs;
    this.hasKeyOutOfSight = [...destroy.removed, ...this.guests].some((guest) =>
      isKeyOutOfSight(guest, destroy, apply),
    );
    if (
      !this.hasKeyOutOfSight &&
      destroy.removed.some(({ bootstrap }) => bootstrap?.connection.owner === apply)
    )
      this.met.add('a destroy during a bootstrap');
    return runs;
  }

  #noteRead(name) {
    for (const guest of this.ownGuests(name))
      currentRun().seen.set(guest, { keys: guest.vm.mark.keys, accepted: this.key(`minions/${name}`) });
  }

  /** As on Azure and vSphere, two creates that overlap cannot make two VMs of one name. */
  #refuseNamesake(name) {
    const [guest] = this.ownGuests(name);
    if (!guest) return;
    if (!isForSameNode(guest.vm.mark, currentRun().wanted.get(name)))
      throw new CloudError(`${name} exists already`);
    throw new AlreadyBegun(structuredClone({ ...guest.vm, summary: {}, details: {} }));
  }

  /** A minion that reaches a master which has no key for its id leaves its own there, as pending. */
  #offerKeys() {
    for (const { minion } of this.guests.filter((guest) => guest.minion?.master === MASTER))
      if (!this.key(`minions/${minion.id}`) && !this.key(`minions_pre/${minion.id}`))
        this.runners[0].write({ [`pki/minions_pre/${minion.id}`]: minion.key });
  }

  /** A namesake of a node is in another group: in the map's own, the map says that it is the node's VM. */
  #addForeign({ owner, name }) {
    if ([...this.foreign.keys()].some(({ vm }) => vm.name === name)) return;
    const mark = { profile: 'vm', minionId: name, site: 'another' };
    const marks = {
      'another site': { ...mark, unfinished: false, keys: [keyFingerprint('of-another-site')] },
      'another site, unfinished': { ...mark, unfinished: true, remaining: ['script', 'minion'] },
      'another map': { profile: 'vm', map: 'site.map', mapId: 'another', unfinished: false },
    };
    // This site's VM of a node's name would be within reach of a typed name.
    if (owner === 'another map' && NAMES.includes(name)) return;
    const scope = NAMES.includes(name) || owner === 'another map' ? 'elsewhere' : 'default';
    const guest = new Guest(this, this.cloud.add(name, { scope, mark: marks[owner] }));
    this.guests.push(guest);
    this.foreign.set(guest, structuredClone(guest.vm));
  }

  #dropNode(name) {
    const { [name]: _dropped, ...rest } = this.nodes;
    if (Object.keys(rest).length > 0) this.#writeMap(rest);
  }

  #editAll(changes) {
    const edited = Object.entries(this.nodes).map(([name, node]) => [name, { ...node, ...changes }]);
    this.#writeMap(Object.fromEntries(edited));
  }

  #writeMap(nodes) {
    this.nodes = nodes;
    for (const guest of this.guests)
      guest.owed = guest.owed.filter((task) => nodes[guest.vm.name]?.tasks.includes(task));
    const vm = Object.entries(nodes).map(([name, node]) => ({ [name]: settingsOf(node) }));
    for (const runner of this.runners) runner.write({ 'site.map': { vm } });
  }

  #remove(...paths) {
    for (const runner of this.runners)
      for (const path of paths) rmSync(runner.path(path), { recursive: true, force: true });
  }
}
