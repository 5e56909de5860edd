import type { Connection } from './connection.ts';
import { randomUUID } from 'node:crypto';
import type { VmSpec } from '../config/spec.ts';
import { SettingError } from '../support/errors.ts';
import type { Endpoint } from '../driver/machine.ts';
import { unlessMissing } from '../support/files.ts';
import { readText } from '../support/text.ts';
import { within } from '../support/time.ts';
import type { SshClient } from './ssh/client.ts';
import { Dialer } from './ssh/dialer.ts';
import { SshError } from './ssh/errors.ts';
import { addressOf, type Credentials, type Hop, type LocalUser } from './ssh/hop.ts';
import type { HostKeys } from './ssh/host-keys.ts';
import { HostWords } from './ssh/host-words.ts';
import { keepTrying } from './ssh/retry.ts';
import { hasCredentials, Routes } from './ssh/routes.ts';
import { loginOf, type Login, type LoginRequest } from './login.ts';
import type { Terminal } from './terminal.ts';
import { lockFileName } from './ssh/shell/host-lock.ts';
import { SshConnection, type SshOptions } from './ssh/shell/connection.ts';

const DEFAULT_CONNECT_SECONDS = 300;

/** What is done with a login as a part of the same try. */
type Start<T> = (client: SshClient, hop: Hop, words: HostWords, limit: AbortSignal) => Promise<T>;

/** Logs in to VMs, for one run. */
export class Logins {
  readonly #routes: Routes;
  readonly #dialer: Dialer;

  constructor(user: LocalUser, hostKeys: HostKeys) {
    this.#routes = new Routes(user);
    this.#dialer = new Dialer(user, hostKeys);
  }

  hasCredentials(spec: VmSpec, endpoint: Endpoint): boolean {
    return hasCredentials(this.#routes.to(endpoint, spec.settings), spec.settings);
  }

  /**
   * Gives the public half of the VM's key file, if that can be had. With `mustLogIn`, it throws
   * if a login is bound to fail for want of a credential or a file. No address need be known yet.
   */
  checkLogin(spec: VmSpec, mustLogIn: boolean): string | undefined {
    const { settings, endpoint, provider } = spec;
    const namesKey = (settings.key_filename ?? settings.ssh_keyfile) !== undefined;
    if (!namesKey && !mustLogIn) return undefined;
    const hop = this.#routes.to(endpoint, settings);
    const addressKnown = provider.driver.existingHosts === true || settings.ssh_host !== undefined;
    if (mustLogIn && !hasCredentials(hop, settings) && (addressKnown || !this.#routes.config.namesAnyKey()))
      throw noCredentials(loginOf(spec));
    return namesKey ? publicKeyOf(hop.credentials) : undefined;
  }

  open(request: LoginRequest): Promise<Connection> {
    return this.#logIn(request, (client, hop, words, limit) =>
      SshConnection.start(client, hop, sshOptions(request, hop, words), limit),
    );
  }

  /** Gives the operator the login user's shell. Resolves to its exit status. */
  async shell(request: LoginRequest, terminal: Terminal): Promise<number> {
    const client = await this.#logIn(request, async (open) => open);
    try {
      const status = await client.shell(terminal, request.signal);
      if (status === undefined) throw client.lost();
      return status;
    } finally {
      client.close();
    }
  }

  async #logIn<T>(request: LoginRequest, start: Start<T>): Promise<T> {
    const hop = await this.#routes.forLogin(request.endpoint, request.login.settings, request.signal);
    if (!hasCredentials(hop, request.login.settings)) throw noCredentials(request.login);
    const words = new HostWords(hop, request.scrub);
    try {
      return await this.#keepTrying(hop, words, request, start);
    } catch (error) {
      throw error instanceof SshError ? new SshError(error.failure, words.after(error.message)) : error;
    }
  }

  /** The shell is part of each try, so that an sshd that restarts just after the login is tried again. */
  #keepTrying<T>(hop: Hop, words: HostWords, request: LoginRequest, start: Start<T>): Promise<T> {
    const { login, instance, signal, log, scrub } = request;
    const { settings } = login;
    const noShell = `${addressOf(hop)} accepted the login but gave no shell`;
    let isLoggedIn = false;
    const retries = {
      seconds: settings.ssh_connect_timeout ?? DEFAULT_CONNECT_SECONDS,
      signal,
      tries: request.purpose === 'test' ? 1 : undefined,
      refusals: settings.wait_for_passwd_maxtries,
      onUnreachable: request.onUnreachable,
      stalled: () => (isLoggedIn ? noShell : undefined),
      onRetry: ({ message }: SshError): void => {
        const [headline = ''] = message.split(/\. The host(?: or ssh)? said:/);
        isLoggedIn = false;
        log('info', `${headline}; trying again`);
        request.onRetry?.(headline);
      },
    };
    const seconds = settings.hard_timeout;
    const late = (): Error => new SshError('unreachable', `${noShell} in ${seconds} s`);
    return keepTrying(retries, async (attempt) => {
      const client = await this.#dialer.connect(hop, { instance, seconds, signal: attempt, words, scrub });
      isLoggedIn = true;
      log('debug', `logged in to ${addressOf(hop)} as ${hop.username}, with ${client.name}`);
      return within({ seconds, signal: AbortSignal.any([attempt, words.signal]), late }, (limit) =>
        start(client, hop, words, limit),
      );
    });
  }

  close(): Promise<void> {
    return this.#dialer.close();
  }
}

/** A key that is locked, or is on a token, has its public half in a file beside it. That matters if it is the only way in. */
function publicKeyOf({ keys: [key], files: [file], password }: Credentials): string | undefined {
  if (key) return `${key.type} ${key.getPublicSSH().toString('base64')}`;
  const text = password ? undefined : unlessMissing(() => readText(`${file}.pub`));
  return text && /^\S+ AAAA\S+/.exec(text)?.[0];
}

function noCredentials({ settings, owner }: Login): SettingError {
  if (settings.ssh_agent)
    return new SettingError('ssh_agent', "'ssh_agent' is on, but SSH_AUTH_SOCK is not set (sudo removes it)");
  return new SettingError(
    'key_filename',
    `there is no way to log in: set key_filename, password or ssh_agent in ${owner}`,
  );
}

function sshOptions(
  { login: { settings }, instance, purpose, scrub }: LoginRequest,
  hop: Hop,
  words: HostWords,
): SshOptions {
  const directory =
    purpose === 'bootstrap' ? `${settings.tmp_dir?.replace(/\/+$/, '')}-${randomUUID()}` : undefined;
  return {
    sudo: settings.sudo ?? hop.username !== 'root',
    sudoPassword: settings.sudo_password ?? hop.credentials.password,
    tty: settings.tty,
    uploadDirectory: directory,
    uploads: settings.keep_tmp ? undefined : directory,
    lockFile: lockFileName(instance.id),
    words,
    scrub,
  };
}
