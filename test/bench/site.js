import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/**
 * Makes a configuration directory in `work` that cloudctl and salt-cloud can both use, and that keeps all they
 * write. A file's content is text, or data to write as JSON. `cloud` adds to the main file.
 */
export function makeSite(work, { cloud, ...files }) {
  const site = mkdtempSync(join(work, 'site-'));
  const paths = Object.fromEntries(
    ['pki_dir', 'cachedir', 'log_file', 'sock_dir'].map((name) => [name, join(site, name)]),
  );
  const all = { cloud: { ...paths, keysize: 2048, ...cloud }, master: { root_dir: site }, ...files };
  for (const [name, content] of Object.entries(all))
    writeFileSync(join(site, name), typeof content === 'string' ? content : JSON.stringify(content));
  mkdirSync(paths.pki_dir);
  return site;
}
