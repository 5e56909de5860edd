import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { encodeCode } from '../src/deploy/shell-protocol.ts';
import { quote } from '../src/driver/shell.ts';
import { awkwardText } from './support/awkward.ts';

const words = fc.sample(awkwardText, { seed: 1, numRuns: 1000 });
const code = `printf '%s\\0' ${words.map(quote).join(' ')}`;

test('a real shell reads each quoted word back as it was', () => {
  expect(execFileSync('/bin/sh', { input: code }).toString().split('\0')).toEqual([...words, '']);
});

test('code survives its journey as one line of ASCII', () => {
  const line = encodeCode(code);
  expect(line).toMatch(/^[ -~]+$/);
  expect(
    execFileSync('/bin/sh', ['-c', 'IFS= read -r line; printf %b "$line"'], {
      input: `${line}\n`,
    }).toString(),
  ).toBe(code);
});
