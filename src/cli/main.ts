import manifest from '../../package.json' with { type: 'json' };
import { render } from '../output/outputters.ts';
import { CommandLine, UsageError } from './command-line.ts';
import { EXIT, type Host } from './host.ts';
import { chooseOperation, type Operation } from './operation.ts';

function usageError({ stdout, stderr }: Host, line: CommandLine, message: string): number {
  stderr.write(`Usage: cloudctl [options] [NAME...]; see cloudctl --help\ncloudctl: error: ${message}\n`);
  const outputter = line.value('out') ?? 'nested';
  if (outputter !== 'nested' || !stdout.isTTY)
    stdout.write(render({ Error: message }, { outputter, indent: undefined, color: false }));
  return EXIT.usage;
}

/** Runs one command line, and resolves to its exit code. */
export async function main(host: Host): Promise<number> {
  const line = new CommandLine(host.argv);
  if (line.has('help') || line.has('version')) {
    host.stdout.write(line.has('help') ? line.help : `cloudctl ${manifest.version}\n`);
    return EXIT.done;
  }
  if (line.problem !== undefined) return usageError(host, line, line.problem);

  let operation: Operation;
  try {
    operation = host.env['DUMP_SALT_CLOUD_CONFIG'] === undefined ? chooseOperation(line) : { kind: 'dump' };
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    return usageError(host, line, error.message);
  }
  return (await import('./execute.ts')).execute(host, line, operation);
}
