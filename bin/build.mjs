// Makes dist/: the bundles, the modules that the package exports, their declarations and the third-party notices.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bundle } from './build/bundles.mjs';
import { declare } from './build/declarations.mjs';
import { noticesOf } from './build/notices.mjs';
import { DIST, ROOT } from './build/project.mjs';

rmSync(DIST, { recursive: true, force: true });
const [files] = await Promise.all([bundle(), declare()]);
writeFileSync(join(DIST, 'THIRD-PARTY-NOTICES.txt'), noticesOf(files.map((file) => join(ROOT, file))));
