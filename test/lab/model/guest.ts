export const MASTER = 'salt.example.test';

/** The machine inside a VM. It knows what really ran on it, and holds its mark to that. */
export class Guest {
  /** What the script has installed: `key`, `id`, `master` and `role`, which is a grain. */
  minion;
  logins = 0;
  /** The last that began on it: its `connection`, its `key`, and whether it `wasCutOff` by the VM's removal. */
  bootstrap;
  /** How often each task has run to its end, since the bootstrap that counts began. */
  counts = {};
  /** The tasks that have run, and that the mark has then shown as done. */
  recorded = new Set();
  /** The tasks that its node has asked for ever since its script ran. */
  owed = [];
  /** When the last run began, it had the wrong image, or its destroy had begun. */
  hadToGo = false;
  connections = new Set();
  /** The first holds the lock. */
  lockQueue = [];
  /** The connections that are in the middle of a task. */
  busy = new Set();

  /** `maker` is the run that made it. A foreign VM has none. */
  constructor(world, vm, maker) {
    Object.assign(this, { world, vm, maker });
  }

  get salt() {
    const hasMinion = this.minion !== undefined;
    return {
      hasMinionProgram: hasMinion,
      hasMinionConfig: hasMinion,
      hasMinionKey: hasMinion,
      hasMasterKey: false,
      minionKey: this.minion?.key,
      minionId: this.minion?.id,
    };
  }

  get isAccepted() {
    return this.minion !== undefined && this.world.key(`minions/${this.minion.id}`) === this.minion.key;
  }

  get answers() {
    return this.vm.power === 'running' && this.isAccepted && this.minion.master === MASTER;
  }

  /** It does not serve, or its mark says that it may not. */
  get isDown() {
    const { power, mark } = this.vm;
    return (
      power !== 'running' ||
      mark.unfinished ||
      mark.destroying ||
      (this.minion !== undefined && !this.answers)
    );
  }

  get isUpdating() {
    return this.vm.mark?.unfinished && this.vm.mark.remaining.includes('update');
  }

  get isProtected() {
    return this.vm.mark.protect ?? this.world.nodes[this.vm.name]?.protect === true;
  }

  /** The settings in which it differs from its node, as drift names them. */
  get differences() {
    const node = this.world.nodes[this.vm.name];
    const differs = {
      image: this.vm.image !== node.image,
      size: this.vm.size !== (node.size ?? 'small'),
      disk: this.world.cloud.disks.get(this.vm.name)?.size !== node.disk,
      protect: Boolean(this.vm.mark.protect) !== Boolean(node.protect),
      'minion.master': this.minion && this.minion.master !== node.master,
      grains: this.minion && this.minion.role !== node.role,
    };
    return Object.keys(differs).filter((setting) => differs[setting]);
  }

  /** Like the real script, it keeps what it finds unless it is forced. */
  install({ payload, keys, force }) {
    const { config, grains } = payload.minion;
    this.owed = this.world.nodes[this.vm.name].tasks;
    if (this.minion && !force) return;
    this.minion = {
      key: keys.minion.publicKey,
      id: config.get('id'),
      master: config.get('master'),
      role: grains.get('role'),
    };
  }

  reconfigure({ minion, grains }) {
    this.minion = {
      ...this.minion,
      master: /^master: (.*)/m.exec(minion)[1],
      role: /^role: (.*)/m.exec(grains)[1],
    };
  }

  begin(task, connection) {
    if (this.busy.size > 0) this.#report('has two runs at work on it at once');
    if (this.recorded.has(task)) this.#report(`repeats ${task}, which was recorded as done`);
    this.busy.add(connection);
  }

  hasRun(task) {
    this.counts[task] = (this.counts[task] ?? 0) + 1;
  }

  /** Called whenever the mark may have changed. */
  readMark() {
    const { unfinished, remaining, destroying } = this.vm.mark;
    if (destroying) return;
    const left = unfinished ? remaining : [];
    const takenBack = left.filter((task) => this.recorded.has(task));
    // An update checks the minion and runs its job again, and takes back nothing else.
    if (this.isUpdating && takenBack.every((task) => task === 'minion' || task === 'start_action')) {
      for (const task of takenBack) this.recorded.delete(task);
      for (const task of takenBack) delete this.counts[task];
    } else if (takenBack.length > 0) {
      if (!(left.includes('script') && this.#mayStartOver))
        this.#report(`has ${takenBack.join(' and ')} marked as undone again`);
      this.world.met.add(this.minion ? 'a bootstrap for new settings' : 'a bootstrap after --no-deploy');
      this.recorded.clear();
      this.counts = {};
    }
    for (const task of Object.keys(this.counts)) if (!left.includes(task)) this.recorded.add(task);
  }

  /** It has had no script, or its minion is not known to work and its settings have changed. */
  get #mayStartOver() {
    if (!this.recorded.has('script')) return true;
    return (
      !this.recorded.has('minion') &&
      this.differences.some((setting) => ['minion.master', 'grains'].includes(setting))
    );
  }

  #report(fault) {
    this.world.faults.push(`${this.vm.name} ${fault}`);
  }
}
