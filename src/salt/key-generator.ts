import { generateKeyPair, type KeyObject } from 'node:crypto';
import { once } from 'node:events';
import { promisify } from 'node:util';
import pLimit, { type LimitFunction } from 'p-limit';

/** Of the four threads in Node's pool. The rest stay free for name look-ups and files. */
const POOL_THREADS = 2;

const WORKER = `
const { parentPort, workerData: modulusLength } = require('node:worker_threads');
parentPort.postMessage(require('node:crypto').generateKeyPairSync('rsa', { modulusLength }).privateKey);`;

async function onOwnThread(bits: number): Promise<KeyObject> {
  const { Worker } = await import('node:worker_threads');
  const [key] = await once(new Worker(WORKER, { eval: true, workerData: bits, execArgv: [] }), 'message');
  return key;
}

/** Makes RSA keys on several cores at once. A thread of its own costs a key some time, so the pool is used first. */
export class KeyGenerator {
  readonly #turns: LimitFunction;
  #inPool = 0;

  constructor(cores: number) {
    this.#turns = pLimit(cores);
  }

  /** `process.exit` would wait for the keys in hand. */
  get isBusy(): boolean {
    return this.#turns.activeCount > 0;
  }

  /** If `signal` aborts while the key waits its turn, no time is spent on it. */
  generate(bits: number, signal: AbortSignal): Promise<KeyObject> {
    return this.#turns(async () => {
      signal.throwIfAborted();
      if (this.#inPool === POOL_THREADS) return onOwnThread(bits);
      this.#inPool++;
      try {
        return (await promisify(generateKeyPair)('rsa', { modulusLength: bits })).privateKey;
      } finally {
        this.#inPool--;
      }
    });
  }
}
