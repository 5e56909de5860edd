// Faults that a test has asked for, each waiting for the requests it matches.
import { FAILURES } from './failures.js';

/** What can go wrong between the client and Azure's providers. */
export const TRANSPORT_FAULTS = [
  'InternalServerError',
  'Reset',
  'LostReply',
  'Stall',
  'Html',
  'LostOperation',
];

export class Faults {
  #waiting = [];

  add({ method, path, failure, times = 1, skip = 0 }) {
    if (!Object.hasOwn(FAILURES, failure) && !TRANSPORT_FAULTS.includes(failure))
      throw new Error(`The simulator has no failure named ${failure}`);
    this.#waiting.push({ method: method?.toUpperCase(), path, failure, times, skip });
  }

  clear() {
    this.#waiting = [];
  }

  /** The name of the failure that this request is to meet, if any. */
  take(request) {
    for (const fault of this.#waiting) {
      if (fault.times <= 0 || !matches(fault, request)) continue;
      if (fault.skip-- > 0) continue;
      fault.times--;
      return fault.failure;
    }
    return undefined;
  }
}

function matches({ method, path, failure }, request) {
  const needsOperation = FAILURES[failure]?.async || failure === 'LostOperation';
  if (needsOperation && request.method === 'GET') return false;
  return (!method || method === request.method) && (!path || request.path.search(path) >= 0);
}
