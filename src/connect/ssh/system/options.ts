// The command line of the ssh that logs in. What it does not set comes from the user's and the machine's configuration.
import { CloudError } from '../../../support/errors.ts';
import { escapePercent, quote, sshArgument } from '../../../support/shell.ts';
import { KEEPALIVE } from '../client.ts';
import type { Hop } from '../hop.ts';
import { hostKeyOrder } from '../host-key-text.ts';
import type { Trust } from '../host-keys.ts';
import { REACH_SECONDS } from '../transports.ts';
import type { Files } from './files.ts';

/** Joins its input and output to a socket. */
const RELAY = `const socket = require('net').connect(process.argv[1]); process.stdin.pipe(socket).on('close', () => process.exit()).pipe(process.stdout)`;

function pathOption(name: string, path: string): string {
  return `${name}=${sshArgument(escapePercent(path))}`;
}

/** With no key on file, ssh has to ask about the host's, and cloudctl's rules give the answer. */
function hostKeyOptions({ knownHosts }: Hop, { types }: Trust, files: Files): string[] {
  return [
    'StrictHostKeyChecking=ask',
    pathOption('UserKnownHostsFile', files.knownHosts),
    `GlobalKnownHostsFile=${sshArgument(knownHosts?.path ?? '/dev/null')}`,
    ...(knownHosts || types.length === 0 ? [] : [`HostKeyAlgorithms=${hostKeyOrder(types).join()}`]),
    'FingerprintHash=sha256',
    'VisualHostKey=no',
    'CheckHostIP=no',
    'UpdateHostKeys=no',
    'VerifyHostKeyDNS=no',
    'NoHostAuthenticationForLocalhost=no',
  ];
}

/** With no credential at all, ssh tries what it would try by itself. */
function credentialOptions({ credentials: { files, agent, password, needsSsh } }: Hop): string[] {
  const hasOnlyPassword = password && files.length === 0 && agent === undefined && needsSsh === undefined;
  return [
    ...files.map((file) => pathOption('IdentityFile', file)),
    ...(files.length > 0 && agent === undefined ? ['IdentitiesOnly=yes'] : []),
    ...(hasOnlyPassword ? ['PubkeyAuthentication=no'] : []),
    `PasswordAuthentication=${password ? 'yes' : 'no'}`,
    'NumberOfPasswordPrompts=1',
    'BatchMode=no',
    'AddKeysToAgent=no',
  ];
}

/** A gateway is cloudctl's own login, which ssh reaches through the relay's socket. It must jump to no host by itself. */
function routeOptions({ via, proxyCommand }: Hop, files: Files): string[] {
  const relay = [process.execPath, '-e', RELAY, files.relay].map(quote).join(' ');
  if (via) return [`ProxyCommand=${escapePercent(relay)}`];
  return proxyCommand === undefined ? ['ProxyJump=none', `ConnectTimeout=${REACH_SECONDS}`] : [];
}

/** The configuration may put a host's or a user's name in a shell command, as `%h` or `%r`. */
export function requireSafeNames(...names: string[]): void {
  const unsafe = names.find((name) => /^-|[\s\p{Cc}'"`$;&|<>(){}*?]/u.test(name));
  if (unsafe !== undefined) throw new CloudError(`${JSON.stringify(unsafe)} cannot safely be given to ssh`);
}

export function loginWords(hop: Hop, trust: Trust, files: Files): string[] {
  const options = [
    ...hostKeyOptions(hop, trust, files),
    ...credentialOptions(hop),
    ...routeOptions(hop, files),
    ...(hop.overrides ?? []),
    'ControlMaster=yes',
    pathOption('ControlPath', files.control),
    'ControlPersist=no',
    `ServerAliveInterval=${KEEPALIVE.seconds}`,
    `ServerAliveCountMax=${KEEPALIVE.count}`,
    'LogLevel=DEBUG1',
    // A host gets nothing of this machine's, whatever the user's own logins give it.
    'ForwardAgent=no',
    'ForwardX11=no',
    'ClearAllForwardings=yes',
    'Tunnel=no',
    'PermitLocalCommand=no',
    'RemoteCommand=none',
  ];
  const target = ['-p', String(hop.port), '-l', hop.username, '--', hop.question.alias];
  return ['-N', '-T', '-F', files.config, ...options.flatMap((option) => ['-o', option]), ...target];
}

/** The words of an ssh that opens one more channel. If that is refused, it must not log in by itself. */
export function channelWords(files: Files, words: readonly string[], logLevel: string = 'DEBUG1'): string[] {
  const options = [pathOption('ControlPath', files.control), 'ProxyCommand=false', `LogLevel=${logLevel}`];
  return ['-F', '/dev/null', '-e', 'none', ...options.flatMap((option) => ['-o', option]), ...words];
}
