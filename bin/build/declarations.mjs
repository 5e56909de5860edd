import { execFile } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { promisify } from 'node:util';
import { DIST, manifestIn, packageOf, ROOT } from './project.mjs';

const IMPORT = /(?:^(?:import|export)\b[^;]*? from |^import |\bimport\()['"]([^'"]+)['"]/gm;

/** Writes the declarations that the package's exports lead to, which may import only its dependencies. */
export async function declare() {
  const { name, exports, dependencies } = manifestIn(ROOT);
  const installed = [name, ...Object.keys(dependencies)].map((known) => `node_modules/${known}`);
  const all = mkdtempSync(join(tmpdir(), 'cloudctl-types-'));
  try {
    const tsc = [join(ROOT, 'node_modules/typescript/bin/tsc'), '--project', 'tsconfig.types.json'];
    await promisify(execFile)(process.execPath, [...tsc, '--outDir', all], { cwd: ROOT });
    const reached = new Set(
      Object.values(exports).flatMap(({ types }) => (types ? relative('dist/types', types) : [])),
    );
    for (const file of reached) {
      cpSync(join(all, file), join(DIST, 'types', file));
      for (const [, specifier] of readFileSync(join(all, file), 'utf8').matchAll(IMPORT)) {
        if (specifier.startsWith('.'))
          reached.add(join(dirname(file), specifier.replace(/\.[jt]s$/, '.d.ts')));
        else if (
          !specifier.startsWith('node:') &&
          !installed.includes(packageOf(`node_modules/${specifier}`))
        )
          throw new Error(
            `The exported types need '${specifier}', through ${file}, and it is no dependency.`,
          );
      }
    }
  } finally {
    rmSync(all, { recursive: true, force: true });
  }
}
