// The size of the tarball, and of all that installing it puts on the disk. The install asks npm's registry for zod.
import { execFileSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { target } from '../measure.js';

const megabytes = (files, sizeOf) => files.reduce((sum, file) => sum + sizeOf(statSync(file)), 0) / 1e6;

export default function ({ work }) {
  const run = (program, ...args) => execFileSync(program, args, { cwd: work, encoding: 'utf8' }).trim();
  const tarball = join(
    work,
    run('npm', 'pack', '--silent', '--ignore-scripts', join(import.meta.dirname, '../../..')),
  );
  run('npm', 'install', '--silent', '--prefix', work, tarball);
  const version = run(join(work, 'node_modules/.bin/cloudctl'), '--version');

  const filesIn = (directory) =>
    readdirSync(join(work, directory), { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name));
  const all = filesIn('node_modules');
  const onDisk = ({ blocks }) => blocks * 512;
  console.log(`\n## Installing ${version}\n\n| | Files | Size | On disk |\n|-|-|-|-|`);
  for (const [name, files] of [
    ['The tarball', [tarball]],
    ['cloudctl', filesIn('node_modules/cloudctl')],
    ['With its dependencies', all],
  ]) {
    const sizes = [({ size }) => size, onDisk].map((sizeOf) => `${megabytes(files, sizeOf).toFixed(1)} MB`);
    console.log(`| ${name} | ${files.length} | ${sizes.join(' | ')} |`);
  }
  target('MB on disk', megabytes(all, onDisk), { atMost: 20 });
}
