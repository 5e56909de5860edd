import manifest from '../../package.json' with { type: 'json' };
import { ConfigError } from '../config/diagnostics.ts';
import { listProfiles, listProviders } from '../config/review/inventory.ts';
import type { Reach } from '../config/sdb/reach.ts';
import { loadConfig, type Config } from '../config/config.ts';
import { CloudError, fileProblem, messageOf } from '../support/errors.ts';
import { Redactor } from '../support/secrets/redactor.ts';
import { localPath } from '../support/text.ts';
import { EventFile } from '../output/event-file.ts';
import { LogFile } from '../output/log-file.ts';
import { errorComments, isInventory, outputterProblem } from '../output/outputters.ts';
import { Reporter } from '../output/reporter.ts';
import { chooseDirectories } from '../config/directories.ts';
import type { Proposal } from '../progress/events.ts';
import type { Answer } from './answer.ts';
import type { CommandLine } from './command-line.ts';
import { EXIT, type Host } from './host.ts';
import { isChange, isListing, reachOf, showsConfiguration, type Operation } from './operation.ts';
import { hasColor, ResultWriter } from './result-writer.ts';
import type { Saltfile } from './saltfile.ts';

/** One command, from reading the configuration to printing its result. */
class Execution {
  readonly #host: Host;
  readonly #line: CommandLine;
  readonly #operation: Operation;
  readonly #config: Config;
  readonly #reporter: Reporter;
  readonly #logFile: LogFile;
  readonly #writer: ResultWriter;
  /** The command failed, or the operator declined it, before it had a result. */
  #hasStopped = false;

  constructor(host: Host, line: CommandLine, operation: Operation, config: Config) {
    this.#host = host;
    this.#line = line;
    this.#operation = operation;
    this.#config = config;
    const { settings } = config;
    const { logFile } = chooseDirectories(settings, host, host.env);
    this.#logFile = new LogFile(logFile, (message) => this.#reporter.log('warning', message));
    this.#reporter = new Reporter({
      stream: host.stderr,
      level: settings.log_level,
      color: host.stderr.isTTY === true && hasColor(settings, host, true),
      parallel: settings.parallel,
      file: { log: this.#logFile, level: settings.log_level_logfile ?? settings.log_level },
    });
    this.#writer = new ResultWriter(host, settings);
  }

  async run(): Promise<number> {
    const { signal, stderr } = this.#host;
    const reporter = this.#reporter;
    const onAbort = (): void =>
      reporter.say(
        `${stderr.isTTY ? '\n' : ''}Interrupted: stopping and cleaning up. Interrupt again to leave at once.`,
      );
    signal.addEventListener('abort', onAbort);
    const answer = await this.#answer().catch((error: unknown) => this.#failure(error));
    signal.removeEventListener('abort', onAbort);
    // If the log file fails, its warning must come before the result and the last event.
    await this.#logFile.flush();
    reporter.endView();
    const isWritten = this.#writer.write(answer, { isWhole: this.#isWhole(answer) });
    reporter.summarise();
    const exitCode = this.#exitCode(answer, isWritten);
    reporter.events?.write({ type: 'end', exitCode });
    reporter.events?.close();
    await this.#logFile.flush();
    return exitCode;
  }

  #exitCode({ ok, exit }: Answer, isWritten: boolean): number {
    if (this.#host.signal.aborted) return EXIT.interrupted;
    if (ok && !isWritten) return EXIT.failed;
    return exit ?? (ok ? EXIT.done : EXIT.failed);
  }

  /** A change that fails still reports on every VM, so its result is whole. A listing that fails lacks some VMs. */
  #isWhole({ ok }: Answer): boolean {
    if (this.#hasStopped || this.#host.signal.aborted) return false;
    const { output } = this.#config.settings;
    const isAsAsked = outputterProblem(output, this.#operation.kind === 'query') === undefined;
    return !isListing(this.#operation) || (ok && isAsAsked);
  }

  async #confirm(proposal: Proposal): Promise<boolean> {
    if (this.#config.settings.assume_yes || proposal.kind === 'profile') return true;
    const { confirm } = await import('./prompt.ts');
    const isAgreed = await confirm(proposal, this.#host);
    this.#hasStopped = !isAgreed;
    return isAgreed;
  }

  #failure(error: unknown): Answer {
    this.#hasStopped = true;
    const { redactor, settings } = this.#config;
    const problems = (error instanceof ConfigError ? error.problems : [messageOf(error)]).map((text) =>
      redactor.scrub(text),
    );
    for (const problem of problems) this.#reporter.log('error', problem);
    if (error instanceof Error && !(error instanceof ConfigError || error instanceof CloudError))
      this.#reporter.log('debug', redactor.scrub(error.stack ?? ''));
    const isShown = this.#writer.repeatsErrors && !['critical', 'quiet'].includes(settings.log_level);
    const message = problems.join('\n');
    return {
      document: isShown ? undefined : { Error: message },
      ok: false,
      exit: error instanceof ConfigError ? EXIT.usage : EXIT.failed,
      text:
        isInventory(settings.output) && this.#operation.kind === 'query'
          ? () => errorComments(message)
          : undefined,
    };
  }

  #openEvents(path: string): void {
    const reporter = this.#reporter;
    try {
      reporter.events = new EventFile(localPath(path, this.#host), (message) =>
        reporter.log('warning', message),
      );
    } catch (error) {
      throw new ConfigError(`cannot write the events to ${path}: ${fileProblem(error)}`);
    }
    reporter.events.write({ type: 'start', cloudctl: manifest.version, pid: process.pid });
  }

  async #answer(): Promise<Answer> {
    const host = this.#host;
    const config = this.#config;
    const operation = this.#operation;
    const reporter = this.#reporter;
    const { settings, redactor } = config;
    const events = this.#line.value('events');
    if (events !== undefined) this.#openEvents(events);
    this.#writer.open();
    const problem = outputterProblem(settings.output, operation.kind === 'query');
    if (problem !== undefined) reporter.log('error', problem);

    if (showsConfiguration(operation)) {
      config.diagnostics.settle(({ severity, text }) => reporter.log(severity, redactor.scrub(text)));
      if (config.providers.length === 0)
        reporter.log('warning', `no providers are configured in ${config.directory}`);
      if (operation.kind === 'list-providers') return { document: listProviders(config), ok: true };
      if (operation.kind === 'list-profiles')
        return { document: listProfiles(config, operation.word), ok: true };
      const { dumpConfig } = await import('../config/review/dump.ts');
      return { document: await dumpConfig(config), ok: true };
    }
    if (
      isChange(operation) &&
      settings.progress === 'auto' &&
      host.stderr.isTTY &&
      host.env['TERM'] !== 'dumb'
    )
      await reporter.goLive();
    const { dispatch } = await import('./dispatch.ts');
    return dispatch(operation, config, {
      username: host.username,
      replaceKey: this.#line.has('replace-key'),
      signal: host.signal,
      confirm: (proposal) => this.#confirm(proposal),
      terminal: host.terminal,
      onEvent: (event) => reporter.handle(event),
    });
  }
}

export async function readConfig(
  host: Host,
  line: CommandLine,
  saltfile: Saltfile | undefined,
  reach: Reach,
): Promise<Config> {
  const config = await loadConfig({
    ...host,
    directory: line.value('config-dir'),
    typed: line.settings,
    defaults: saltfile?.settings ?? [],
    redactor: new Redactor(),
    reach,
  });
  for (const { place, message } of saltfile?.warnings ?? []) config.diagnostics.warn(place, message);
  return config;
}

export async function execute(
  host: Host,
  line: CommandLine,
  operation: Operation,
  saltfile: Saltfile | undefined,
): Promise<number> {
  const config = await readConfig(host, line, saltfile, reachOf(operation));
  try {
    return await new Execution(host, line, operation, config).run();
  } finally {
    config.sdb.close();
  }
}
