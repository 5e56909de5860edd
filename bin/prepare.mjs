// npm runs this before it packs a clone, whether for `npm pack` or to install from a git URL, and after `npm ci`.
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { basename, join } from 'node:path';

const root = join(import.meta.dirname, '..');
const { env } = process;
const isGlobal = env.npm_config_global === 'true' || env.npm_config_location === 'global';

// For a git URL npm first runs `npm install` in a temporary clone, and then this script once more.
const isFromGit = basename(root).startsWith('git-clone');
const isFirstOfTwo = isFromGit && env.INIT_CWD === root;
const onlyFetches = ['ci', 'install'].includes(env.npm_command) && env.INIT_CWD === root && !isGlobal;
// npm 10 runs this script even for `npm pack --ignore-scripts`.
const packsAsItIs = env.npm_command === 'pack' && env.npm_config_ignore_scripts === 'true';

/**
 * That `npm install` inherits `--global`, and so links the temporary clone where the package is to go. npm would unpack
 * through the link, delete the clone, and report success.
 */
function undoLink() {
  const place = join(env.npm_config_global_prefix, 'lib/node_modules', env.npm_package_name);
  if (!existsSync(place) || realpathSync(place) !== root) return;
  unlinkSync(place);
  mkdirSync(place);
}

if (!isFirstOfTwo && !onlyFetches && !packsAsItIs) {
  if (isFromGit && isGlobal) undoLink();
  if (!isFromGit || isGlobal) await import('./setup.mjs');
  await import('./build.mjs');
}
