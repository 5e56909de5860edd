import { abortable, backOff, CloudError, sleep, type Provider } from 'cloudctl/driver';
import { Http, readPem, WireError, WireTimeout } from 'cloudctl/driver/http';
import { endpointOf, type ProviderSettings } from '../settings/provider.ts';
import { Fault, isFault } from './faults.ts';
import { Login, type Door } from './login.ts';
import type { Call } from './request.ts';
import type { Value } from './value.ts';

const MOST_TRIES = 4;
const LONGEST_PAUSE = 5;

function doorOf(provider: Provider<ProviderSettings>): Door {
  const { settings, log } = provider;
  const endpoint = endpointOf(settings);
  if (!endpoint) throw new CloudError(`'${settings.url}' is not a host`);
  const ca = settings.ca_file === undefined ? undefined : readPem('ca_file', settings.ca_file, provider);
  const http = new Http({
    trust: { ca, verify: settings.verify_ssl },
    thumbprint: settings.ssl_thumbprint,
    proxy: settings.proxy,
    seconds: settings.request_timeout,
    trustAdvice: 'to trust it, set ca_file or ssl_thumbprint',
  });
  return { http, endpoint, log };
}

const LAPSED = `the login has expired, and ${MOST_TRIES} tries gave none that lasted; is a proxy dropping its cookie?`;

/** A provider's one login, made on first use and again when it expires. */
export class Session {
  readonly #provider: Provider<ProviderSettings>;
  readonly #ending = new AbortController();
  #door: Door | undefined;
  #pending: Promise<Login> | undefined;
  #current: Login | undefined;

  constructor(provider: Provider<ProviderSettings>) {
    this.#provider = provider;
  }

  /** Aborts when the run is over. For work that is shared, or that must outlast an interrupt. */
  get lifetime(): AbortSignal {
    return this.#ending.signal;
  }

  /** Runs work that is safe to repeat. After a lost reply or a new login, it starts over. */
  read<T>(work: (login: Login) => Promise<T>, signal: AbortSignal): Promise<T> {
    return this.#persist(work, signal, true);
  }

  /**
   * Makes a call that changes something. It is sent again only if it certainly had no effect; a
   * `WireError` means that nobody knows. Once sent, its reply is waited for even after an interrupt.
   */
  change(call: Call | ((login: Login) => Call), signal: AbortSignal): Promise<Value | undefined> {
    return this.#persist(
      (login) => login.call(typeof call === 'function' ? call(login) : call, this.lifetime),
      signal,
      false,
    );
  }

  login(signal: AbortSignal): Promise<Login> {
    return this.read((login) => Promise.resolve(login), signal);
  }

  async close(signal: AbortSignal): Promise<void> {
    const login = this.#current;
    this.#ending.abort(new CloudError('the login has ended'));
    try {
      await login?.call({ on: login.service('sessionManager'), method: 'Logout' }, signal);
    } finally {
      this.#door?.http.close();
    }
  }

  async #persist<T>(
    work: (login: Login) => Promise<T>,
    signal: AbortSignal,
    repeatable: boolean,
  ): Promise<T> {
    for (let tries = 1; ; tries++) {
      signal.throwIfAborted();
      let login: Login | undefined;
      try {
        login = await abortable((this.#pending ??= this.#logIn()), signal);
        return await work(login);
      } catch (error) {
        const expired = login !== undefined && isFault(error, 'NotAuthenticated');
        if (expired && login === this.#current) [this.#pending, this.#current] = [undefined, undefined];
        const harmless = error instanceof WireError && (repeatable || error.neverSent || !login);
        if (tries === MOST_TRIES && expired) throw new Fault(LAPSED, undefined, 'NotAuthenticated');
        if (tries === MOST_TRIES || !(expired || harmless)) throw error;
        this.#provider.log(
          error instanceof WireTimeout ? 'warning' : 'debug',
          `${error.message}; trying again`,
        );
        if (!expired) await sleep(backOff(tries, LONGEST_PAUSE), signal);
      }
    }
  }

  /** A refusal is remembered: to try a wrong password for each VM would lock the account. */
  async #logIn(): Promise<Login> {
    const { user, password } = this.#provider.settings;
    try {
      this.#door ??= doorOf(this.#provider);
      return (this.#current = await Login.open(this.#door, user, password, this.lifetime));
    } catch (error) {
      if (!isFault(error, 'InvalidLogin', 'NoPermission')) this.#pending = undefined;
      throw error;
    }
  }
}
