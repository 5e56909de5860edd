import fc from 'fast-check';
import { expect, test } from 'vitest';
import { runSchedule } from '../src/run/runner.ts';

const tasks = fc
  .array(
    fc.record({
      picks: fc.array(fc.nat(), { maxLength: 3 }),
      fails: fc.nat(5).map((n) => n === 0),
      ticks: fc.nat(4),
    }),
    { maxLength: 30, size: 'max' },
  )
  .map((list) =>
    list.map((task, id) => ({ ...task, id, after: id === 0 ? [] : task.picks.map((pick) => pick % id) })),
  );

test('never more than the width, never before a requirement succeeded, and a failure stops only its dependants', async () => {
  const property = fc.asyncProperty(tasks, fc.integer({ min: 1, max: 6 }), async (list, width) => {
    const outcomes = new Map();
    let running = 0;
    await runSchedule({
      items: list.map(({ id }) => id),
      after: (id) => list[id].after,
      width,
      signal: new AbortController().signal,
      work: async (id) => {
        expect(++running).toBeLessThanOrEqual(width);
        expect(list[id].after.filter((other) => outcomes.get(other) !== 'done')).toEqual([]);
        for (let tick = 0; tick < list[id].ticks; tick++) await new Promise(setImmediate);
        running--;
        outcomes.set(id, list[id].fails ? 'failed' : 'done');
        return !list[id].fails;
      },
      skip: (id) => outcomes.set(id, 'skipped'),
    });
    const expected = [];
    for (const { after, fails } of list)
      expected.push(
        after.some((other) => expected[other] !== 'done') ? 'skipped' : fails ? 'failed' : 'done',
      );
    expect(list.map(({ id }) => outcomes.get(id))).toEqual(expected);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test('an item that is waiting holds no slot, and does not wait for unrelated work', async () => {
  const started = [];
  let release;
  const slow = new Promise((resolve) => (release = resolve));
  await runSchedule({
    items: ['slow', 'behind slow', 'quick', 'behind quick'],
    after: (item) => (item.startsWith('behind') ? [item.slice(7)] : []),
    width: 2,
    signal: new AbortController().signal,
    work: async (item) => {
      started.push(item);
      if (item === 'behind quick') release(true);
      return item === 'slow' ? slow : true;
    },
    skip: () => undefined,
  });
  expect(started).toEqual(['slow', 'quick', 'behind quick', 'behind slow']);
});
