// npm run bench [-- [--salt-cloud PROGRAM] [CASE...]]
//
// Each file in cases/ is a case. It exports a function, which is given a scratch directory and salt-cloud's path.
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { parseArgs } from 'node:util';

const known = readdirSync(join(import.meta.dirname, 'cases')).map((file) => basename(file, '.js'));
const { values, positionals } = parseArgs({
  options: { 'salt-cloud': { type: 'string' } },
  allowPositionals: true,
});
const unknown = positionals.find((name) => !known.includes(name));
if (unknown !== undefined) {
  console.error(`There is no case '${unknown}'. There are: ${known.join(', ')}.`);
  process.exit(2);
}

console.log(`${cpus().length} cores of ${cpus()[0].model}, Node ${process.version}`);
for (const name of positionals.length > 0 ? positionals : known) {
  const work = mkdtempSync(join(tmpdir(), 'cloudctl-bench-'));
  try {
    await (await import(`./cases/${name}.js`)).default({ work, saltCloud: values['salt-cloud'] });
  } finally {
    rmSync(work, { recursive: true, force: true });
  }
}
