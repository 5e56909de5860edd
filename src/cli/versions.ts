import { arch, release, type } from 'node:os';

/** Set by the build, to the versions of the libraries that it bundled, as JSON. */
declare const BUNDLED_VERSIONS: string | undefined;

/** `-V` */
export function versionsReport(version: string): string {
  const bundled: Record<string, string> =
    typeof BUNDLED_VERSIONS === 'undefined' ? {} : JSON.parse(BUNDLED_VERSIONS);
  const { node, v8, openssl } = process.versions;
  const sections = {
    'cloudctl Version': [['cloudctl', version]],
    'Node Version': [
      ['Node', node],
      ['V8', v8],
      ['OpenSSL', openssl],
    ],
    'Dependency Versions': Object.entries(bundled),
    'System Versions': [
      ['system', type()],
      ['release', release()],
      ['machine', arch()],
    ],
  };
  const width =
    Math.max(
      ...Object.values(sections)
        .flat()
        .map(([name = '']) => name.length),
    ) + 2;
  return Object.entries(sections)
    .map(
      ([title, rows]) =>
        `${title}:\n${rows.map(([name = '', value]) => `${name.padStart(width)}: ${value}\n`).join('')}`,
    )
    .join('\n');
}
