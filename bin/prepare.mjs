// npm runs this before it packs a clone, whether for `npm pack` or to install from a git URL, and after `npm ci`.
import { existsSync } from 'node:fs';
import { join } from 'node:path';

const root = join(import.meta.dirname, '..');
const { npm_command: command, npm_config_global: global, npm_config_ignore_scripts: ignore } = process.env;

const onlyFetches = ['ci', 'install'].includes(command) && process.env.INIT_CWD === root && global !== 'true';
// npm 10 runs this script even for `npm pack --ignore-scripts`.
const packsAsItIs = command === 'pack' && ignore === 'true';

if (!onlyFetches && !packsAsItIs) {
  // For a git URL npm has just installed the locked dependencies itself.
  if (command === 'pack' || !existsSync(join(root, 'node_modules/esbuild'))) await import('./setup.mjs');
  await import('./build.mjs');
}
