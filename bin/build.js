// Bundles the CLI into dist/. Each dynamic import becomes a chunk, so a command loads only what it uses.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

const root = join(import.meta.dirname, '..');

rmSync(join(root, 'dist'), { recursive: true, force: true });
await build({
  absWorkingDir: root,
  entryPoints: { cli: 'src/cli/process.ts' },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  // ssh2 works without its optional native parts, and uses __dirname only to find a Windows helper.
  external: ['cpu-features', '*.node'],
  define: { __dirname: 'import.meta.dirname' },
  minifyWhitespace: true,
  minifySyntax: true,
  // Bundled CommonJS packages still call require() for Node's own modules.
  banner: {
    js: "import { createRequire as requireFrom } from 'node:module';\nconst require = requireFrom(import.meta.url);",
  },
  logLevel: 'warning',
});
