// What stands in for SSH, for the commands on a host and for RSA, and what puts the cloud and the key store in turns.
import { ConnectionEnded } from '../../../src/connect/connection.ts';
import { RECORD_FILE } from '../../../src/deploy/minion-files.ts';
import { Secret } from '../../../src/support/data.ts';
import { CloudError } from '../../../src/support/errors.ts';
import { currentRun } from './runs.ts';

class Connection {
  host = '127.0.0.1';
  port = 22;
  username = 'root';
  sudo = false;
  hasEnded = false;
  awaitsLock = false;

  constructor(owner, guest, purpose) {
    Object.assign(this, { owner, guest });
    this.hostKey = `ssh-ed25519 SHA256:${guest.vm.id}`;
    this.uploadDirectory = purpose === 'bootstrap' ? '/tmp/uploads' : undefined;
    owner.connections.add(this);
    guest.connections.add(this);
  }

  get holdsLock() {
    return this.guest.lockQueue[0] === this;
  }

  /** One round trip. */
  send(kind, effect) {
    return this.owner.call(kind, this.guest.vm.name, () => {
      if (this.hasEnded) throw new ConnectionEnded('the connection has ended');
      return effect?.(this.guest);
    });
  }

  async lock({ onWait }) {
    await this.send('lock', ({ lockQueue }) => void lockQueue.push(this));
    if (!this.holdsLock && !this.hasEnded) {
      onWait();
      this.awaitsLock = true;
      await new Promise((resolve) => {
        this.wake = resolve;
        this.owner.onChange();
      });
    }
    if (this.hasEnded) throw new ConnectionEnded('the connection has ended');
  }

  drop() {
    const { guest } = this;
    this.hasEnded = true;
    guest.lockQueue = guest.lockQueue.filter((other) => other !== this);
    guest.busy.delete(this);
    for (const freed of [this, guest.lockQueue[0]].filter((one) => one?.awaitsLock)) {
      freed.awaitsLock = false;
      freed.wake();
    }
  }

  async close() {
    this.drop();
    return true;
  }
}

export function logIn({ instance, purpose }) {
  const run = currentRun();
  return run.call('login', instance.id, () => {
    const guest = run.world.guests.find(({ vm }) => instance.id === `memory:${vm.id}`);
    if (guest?.vm.power !== 'running') throw new CloudError('no route to the host');
    guest.logins++;
    return new Connection(run, guest, purpose);
  });
}

export class Linux {
  #connection;

  constructor(connection) {
    this.#connection = connection;
  }

  prepare = () => this.#connection.send('prepare', (guest) => guest.salt);
  inspectSalt = () => this.#connection.send('inspect', (guest) => guest.salt);
  upload = ({ keys }) =>
    this.#connection.send('upload', (guest) => {
      guest.bootstrap = { connection: this.#connection, key: keys.minion.publicKey };
    });
  removeUploads = () => this.#connection.send('remove uploads');
  reportOnMinion = () => this.#connection.send('report', () => ({ faults: [], log: [] }));
  runScript = (delivery) => this.#task('script', (guest) => guest.install(delivery));
  readMinionFiles = () =>
    this.#connection.send('read files', () => ({ minion: '', grains: '', [RECORD_FILE]: '' }));
  reconfigure = (files) => this.#connection.send('reconfigure', (guest) => guest.reconfigure(files));
  runInline = () => this.#task('inline_script');

  tryMinion = () =>
    this.#connection.send('minion', (guest) => {
      if (!guest.answers) return 'it cannot sign in';
      guest.hasRun('minion');
      return undefined;
    });

  async saltCall() {
    await this.#task('start_action');
    return { status: 0, stdout: '{"local": true}', complaint: '' };
  }

  /** It takes two turns, so that another run can get in between. */
  async #task(task, effect) {
    const connection = this.#connection;
    try {
      await connection.send('begin task', (guest) => guest.begin(task, connection));
      await connection.send(task, (guest) => {
        effect?.(guest);
        guest.hasRun(task);
      });
    } finally {
      connection.guest.busy.delete(connection);
    }
  }
}

export async function generateKey() {
  const serial = ++currentRun().world.keysMade;
  return { privateKey: new Secret(`private-${serial}`), publicKey: `public-${serial}` };
}

/** The real key directory, with each call in its turn. */
export function keysInTurns(directory) {
  const inTurn =
    (method, kind) =>
    (path, ...rest) =>
      currentRun().call(kind, String(path), () => directory[method](path, ...rest));
  return {
    placeOf: directory.placeOf,
    read: inTurn('read', 'read key'),
    readFolder: inTurn('readFolder', 'read key'),
    write: inTurn('write', 'write key'),
    remove: inTurn('remove', 'remove key'),
  };
}

/** The same for a provider of the memory cloud, and for the undos that it records. */
export function cloudInTurns(cloud) {
  const run = currentRun();
  const inTurn = (method) => [
    method,
    (first, ...rest) =>
      run.call(method, first.name ?? (typeof first === 'string' ? first : ''), () =>
        cloud[method](first, ...rest),
      ),
  ];
  const methods = [
    'list',
    'find',
    'read',
    'mark',
    'finish',
    'resume',
    'drift',
    'disks',
    'update',
    'destroy',
    'findParts',
    'removeParts',
  ];
  return {
    ...cloud,
    ...Object.fromEntries(methods.map(inTurn)),
    create: (request, context) => {
      run.wanted.set(request.name, request.mark);
      const onUndo = (what, undo) => context.onUndo(what, () => run.call('undo', what, undo));
      return run.call('create', request.name, () => cloud.create(request, { ...context, onUndo }));
    },
  };
}
