import { spawn } from 'node:child_process';
import { setMaxListeners } from 'node:events';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { onTestFinished } from 'vitest';
import { builtInDrivers } from '../../src/api/drivers.ts';
import { main } from '../../src/cli/main.ts';

export const ROOT = join(import.meta.dirname, '..', '..');
export const CLI = join(ROOT, 'bin', 'cloudctl');

export function temporaryDirectory(whenOver = onTestFinished) {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), 'cloudctl-test-')));
  whenOver(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

function finished(code, stdout, stderr) {
  return {
    code,
    stdout,
    stderr,
    get json() {
      return JSON.parse(stdout);
    },
  };
}

function wordsOf(args) {
  return typeof args === 'string' ? args.split(' ') : args;
}

/**
 * A configuration directory that is also the working and home directory, so that no test reads or
 * writes anything of the machine's. A file given as an object is written as JSON, which is YAML.
 */
export class Site {
  drivers = builtInDrivers;
  /** A command that `start` runs the CLI under. */
  wrapper = [];

  /** Tests that run side by side must give `whenOver`, since vitest cannot tell which of them is calling. */
  constructor(files = {}, whenOver = onTestFinished) {
    this.whenOver = whenOver;
    this.dir = temporaryDirectory(whenOver);
    // In an include, so that the lines of `cloud` are the test's own.
    this.write({
      'cloud.conf.d/00-paths.conf': {
        pki_dir: this.path('pki'),
        cachedir: this.path('cache'),
        log_file: this.path('log'),
        sock_dir: this.path('sock'),
        lock_dir: this.path('locks'),
        keysize: 2048,
        // Nothing listens there, so that no test can download the default script by mistake.
        bootstrap_script_url: 'http://127.0.0.1:1/bootstrap-salt.sh',
      },
      'master.d/00-paths.conf': { cachedir: this.path('master-cache') },
      ...files,
    });
  }

  path(...parts) {
    return join(this.dir, ...parts);
  }

  write(files) {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(this.path(name)), { recursive: true });
      writeFileSync(
        this.path(name),
        typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content, null, 1),
      );
    }
    return this;
  }

  read(name) {
    return readFileSync(this.path(name), 'utf8');
  }

  /** The ids whose keys the master has accepted. */
  get accepted() {
    return existsSync(this.path('pki/minions')) ? readdirSync(this.path('pki/minions')).toSorted() : [];
  }

  /** Every file that cloudctl wrote, as one text. */
  get stored() {
    return ['pki', 'cache']
      .filter((name) => existsSync(this.path(name)))
      .flatMap((name) => readdirSync(this.path(name), { recursive: true, withFileTypes: true }))
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'utf8'))
      .concat(existsSync(this.path('log')) ? this.read('log') : [])
      .join('\n');
  }

  #env(extra) {
    return { PATH: process.env.PATH, HOME: this.dir, SALT_CONFIG_DIR: this.dir, ...extra };
  }

  /** The environment of a shell in which `cloudctl` is on the path, and configured by this site. */
  shellEnv() {
    mkdirSync(this.path('bin'));
    symlinkSync(CLI, this.path('bin/cloudctl'));
    return this.#env({ PATH: `${this.path('bin')}:${process.env.PATH}`, LC_ALL: 'C.UTF-8' });
  }

  /** Starts bin/cloudctl. `sees` waits for a text on its stderr. */
  start(args, { stdin = '', env = {} } = {}) {
    const [program, ...words] = [...this.wrapper, process.execPath, CLI, ...wordsOf(args)];
    const child = spawn(program, words, { cwd: this.dir, env: this.#env(env) });
    this.whenOver(() => void child.kill('SIGKILL'));
    let [stdout, stderr] = ['', ''];
    child.stdout.setEncoding('utf8').on('data', (text) => (stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text) => (stderr += text));
    child.stdin.on('error', () => undefined);
    if (stdin !== null) child.stdin.end(stdin);
    const done = new Promise((resolve) =>
      child.on('close', (code, signal) => resolve(finished(code ?? signal, stdout, stderr))),
    );
    const sees = (text) =>
      new Promise((resolve, reject) => {
        const look = () => stderr.includes(text) && resolve();
        child.stderr.on('data', look);
        look();
        void done.then(() => reject(new Error(`cloudctl ended without printing '${text}':\n${stderr}`)));
      });
    return { child, done, sees };
  }

  run(args, options) {
    return this.start(args, options).done;
  }

  /** Runs the CLI in this process, where it can be given other drivers. */
  async call(
    args,
    { stdin = '', env = {}, signal = new AbortController().signal, tty = false, onStderr } = {},
  ) {
    let [stdout, stderr] = ['', ''];
    setMaxListeners(0, signal);
    const code = await main({
      argv: wordsOf(args),
      env: this.#env(env),
      cwd: this.dir,
      home: this.dir,
      username: 'tester',
      stdin: () => Readable.from([stdin]),
      terminal: () => undefined,
      stdout: { isTTY: tty, write: (text) => (stdout += text) },
      stderr: {
        isTTY: tty,
        write: (text) => {
          stderr += text;
          onStderr?.(text);
        },
      },
      signal,
      drivers: this.drivers,
    });
    return finished(code, stdout, stderr.replaceAll(`${this.dir}/`, ''));
  }
}
