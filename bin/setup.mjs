// Installs the locked dependencies, unless node_modules already holds exactly those.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const root = join(import.meta.dirname, '..');
const stamp = join(root, 'node_modules', '.lock-digest');
const digest = createHash('sha256')
  .update(readFileSync(join(root, 'package-lock.json')))
  .digest('hex');

if (!existsSync(stamp) || readFileSync(stamp, 'utf8') !== digest) {
  // The only install scripts build optional native add-ons, which would call for a compiler. `allowScripts` in
  // package.json says the same to an install that npm starts itself.
  const flags = ['--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'];
  // Run by `prepare`, it would inherit the flags of `npm install -g --prefix` or `npm pack --dry-run`.
  execFileSync(
    'npm',
    ['ci', ...flags, '--global=false', '--location=project', '--dry-run=false', '--prefix', root],
    {
      cwd: root,
      stdio: ['ignore', process.stderr, process.stderr],
    },
  );
  writeFileSync(stamp, digest);
}
