import { accessSync, constants, readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, join, posix } from 'node:path';
import { CloudError, fileProblem, SettingError } from '../driver/errors.ts';
import { quote } from '../driver/shell.ts';
import { localPath, type Whereabouts } from '../driver/text.ts';
import type { Upload } from './upload.ts';

const STAGE = 'file_map';

/** A `file_map`, ready to send. */
export interface FileMap {
  readonly uploads: readonly Upload[];
  /** Entries as `{local: remote}`, for the result. */
  readonly sent: readonly ReadonlyMap<string, string>[];
  readonly missing: readonly ReadonlyMap<string, string>[];
}

// What is new belongs to the owner of the directory it lands in, and has the local mode. What exists
// keeps its owner and mode, so that no directory such as /etc ever changes hands.
const INSTALLERS = `set -e
own() { [ "$(id -u)" != 0 ] || chown "$(ls -ldnL -- "$(dirname -- "$1")" | { read -r _ _ user group _; echo "$user:$group"; })" "$1"; }
folder() { [ -d "$1" ] || { folder "$(dirname -- "$1")" 755; mkdir -m "$2" -- "$1"; own "$1"; }; }
file() {
  target=$2
  [ ! -d "$target" ] || target=$target/$4
  if [ -e "$target" ]; then cat -- "$stage/$1" >"$target"; return; fi
  folder "$(dirname -- "$target")" 755
  (umask 077; cat -- "$stage/$1" >"$target")
  own "$target"
  chmod "$3" "$target"
}
stage=$1`;

/** Relative paths start at the login user's home, where the shell starts. */
function remotePath(written: string): string {
  return written.startsWith('/') ? written : `./${written.replace(/^~(?:\/|$)/, '')}`;
}

class Planner {
  readonly uploads: Upload[] = [];
  readonly commands: string[] = [];

  add(path: string, remote: string, above: readonly string[]): void {
    const stats = statSync(path);
    const mode = (stats.mode & 0o777).toString(8);
    if (stats.isDirectory()) {
      const real = realpathSync(path);
      if (above.includes(real)) throw new CloudError(`${path} links to a directory above itself`);
      this.commands.push(`folder ${quote(remote)} ${mode}`);
      for (const name of readdirSync(path).toSorted())
        this.add(join(path, name), `${remote}/${name}`, [...above, real]);
    } else if (stats.isFile()) {
      accessSync(path, constants.R_OK);
      const index = String(this.uploads.length);
      const target = remote.endsWith('/') ? remote + basename(path) : remote;
      this.uploads.push({ name: `${STAGE}/${index}`, content: { path, size: stats.size } });
      this.commands.push(`file ${index} ${quote(target)} ${mode} ${quote(basename(path))}`);
    } else {
      throw new CloudError(`${path} is neither a file nor a directory`);
    }
  }
}

export function loadFileMap(entries: Readonly<Record<string, string>>, where: Whereabouts): FileMap {
  const planner = new Planner();
  const [sent, missing]: [Map<string, string>[], Map<string, string>[]] = [[], []];
  for (const [local, remote] of Object.entries(entries)) {
    const path = localPath(local, where);
    try {
      const exists = statSync(path, { throwIfNoEntry: false }) !== undefined;
      (exists ? sent : missing).push(new Map([[local, remote]]));
      if (exists) planner.add(path, remotePath(remote), []);
    } catch (error) {
      const culprit = error instanceof Error && 'path' in error ? String(error.path) : path;
      throw new SettingError('file_map', `cannot send ${culprit}: ${fileProblem(error)}`);
    }
  }
  const installer = {
    name: `${STAGE}/install`,
    content: Buffer.from([INSTALLERS, ...planner.commands].join('\n')),
  };
  return { uploads: sent.length === 0 ? [] : [...planner.uploads, installer], sent, missing };
}

/** Moves the staged files to their places. */
export function installCode(directory: string): string {
  const stage = quote(posix.join(directory, STAGE));
  return `/bin/sh ${stage}/install ${stage} && rm -rf ${stage}`;
}
