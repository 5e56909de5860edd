// Azure's documented request limits, as token buckets in real time.
import { FAILURES, known } from './failures.js';
import { regionName } from './envelope.js';

/** Capacity, and tokens added each second. */
export const ARM = { reads: [250, 25], writes: [200, 10], deletes: [200, 10] };
export const NETWORK = { reads: [10_000, 10_000 / 300], writes: [1000, 1000 / 300] };

/** Capacity for the subscription and for one resource. Each regains a third of it in a minute. */
export const COMPUTE = {
  PutVM: [1500, 12],
  UpdateVM: [1500, 12],
  DeleteVM: [1500, 12],
  LowCostGet: [24_000, 36],
  HighCostGet: [900],
  GetOperation: [15_000, 45],
};
export const COMPUTE_REFILL_SECONDS = 180;

class Bucket {
  #filledAt = performance.now();

  constructor(capacity, rate) {
    this.capacity = capacity;
    this.rate = rate;
    this.tokens = capacity;
  }

  /** Whole seconds until it holds a token. */
  wait() {
    const now = performance.now();
    this.tokens = Math.min(this.capacity, this.tokens + ((now - this.#filledAt) / 1000) * this.rate);
    this.#filledAt = now;
    return this.tokens >= 1 ? 0 : Math.ceil((1 - this.tokens) / this.rate);
  }
}

/** The compute policy that a request counts against, and the resource that it concerns. */
function computePolicy({ method, path }, store) {
  const operation = /\/Microsoft\.Compute\/locations\/([^/]+)\/operations\/[^/]+$/i.exec(path);
  if (operation) return { policy: 'GetOperation', resource: path, region: operation[1] };
  if (/\/Microsoft\.Compute\/virtualMachines$/i.test(path)) return { policy: 'HighCostGet' };
  const [, resource, rest] = /^(.*\/Microsoft\.Compute\/virtualMachines\/[^/]+)(.*)$/i.exec(path) ?? [];
  if (!resource) return undefined;
  const vm = store.get(resource);
  const about = { resource, region: vm?.location };
  if (method === 'GET') return { policy: 'LowCostGet', ...about };
  if ((method === 'DELETE' && !rest) || rest.toLowerCase() === '/deallocate')
    return { policy: 'DeleteVM', ...about };
  return { policy: method === 'PUT' && !rest && !vm ? 'PutVM' : 'UpdateVM', ...about };
}

export class Limits {
  #buckets = new Map();

  constructor(store) {
    this.store = store;
  }

  /** Counts a request, adds what remains to `headers`, and throws if it is one too many. */
  admit(request, headers) {
    const kind = { GET: 'reads', DELETE: 'deletes' }[request.method] ?? 'writes';
    const header = `x-ms-ratelimit-remaining-subscription-${kind}`;
    headers[header] = '0';
    headers[header] = String(this.#take(`subscription ${kind}`, ARM[kind]));
    if (/\/providers\/Microsoft\.Network\//i.test(request.path)) {
      const networkKind = kind === 'reads' ? kind : 'writes';
      this.#take(`Microsoft.Network ${networkKind}`, NETWORK[networkKind]);
    }
    const compute = computePolicy(request, this.store);
    if (compute)
      this.#admitCompute(compute, regionName(compute.region ?? request.body?.location ?? ''), headers);
  }

  #take(name, [capacity, rate]) {
    const bucket = this.#bucket(name, capacity, rate);
    const retryAfter = bucket.wait();
    if (retryAfter > 0) {
      const message = `Number of ${name} exceeded the limit of '${capacity}'. Please try again after '${retryAfter}' seconds.`;
      throw known('SubscriptionRequestsThrottled', message, { retryAfter });
    }
    return Math.floor(--bucket.tokens);
  }

  #admitCompute({ policy, resource }, region, headers) {
    const scopes = [
      [`${policy}SubscriptionMaximum`, region],
      [`${policy}Resource`, resource],
    ];
    const meters = COMPUTE[policy].map((capacity, index) => {
      const bucket = this.#bucket(scopes[index].join(' '), capacity, capacity / COMPUTE_REFILL_SECONDS);
      return { name: scopes[index][0], bucket, wait: bucket.wait() };
    });
    const [slowest] = meters.toSorted((one, other) => other.wait - one.wait);
    if (slowest.wait === 0) for (const { bucket } of meters) bucket.tokens--;
    headers['x-ms-ratelimit-remaining-resource'] = meters
      .map(({ name, bucket }) => `Microsoft.Compute/${name};${Math.floor(bucket.tokens)}`)
      .join(',');
    if (slowest.wait === 0) return;
    const details = [{ ...FAILURES.ComputeThrottled.details[0], target: slowest.name }];
    throw known('ComputeThrottled', undefined, { retryAfter: slowest.wait, details });
  }

  #bucket(name, capacity, rate) {
    const key = name.toLowerCase();
    if (!this.#buckets.has(key)) this.#buckets.set(key, new Bucket(capacity, rate));
    return this.#buckets.get(key);
  }
}
