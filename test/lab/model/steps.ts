// The steps that a sequence is made of, and how each reads.
import fc from 'fast-check';
import { MASTER } from './guest.ts';

export const NAMES = ['web', 'db', 'mail'];

const name = fc.constantFrom(...NAMES);
const weighted = (...choices) => fc.oneof(...choices.map(([weight, arbitrary]) => ({ weight, arbitrary })));
const oneIn = (times, arbitrary) => weighted([times - 1, fc.constant(undefined)], [1, arbitrary]);

const node = fc.record({
  master: fc.constantFrom(MASTER, MASTER, MASTER, 'wrong.example.test'),
  role: fc.constantFrom('plain', 'plain', 'special'),
  image: fc.constantFrom('debian', 'debian', 'debian', 'ubuntu'),
  tasks: fc.subarray(['inline_script', 'start_action']),
  size: fc.constantFrom('small', 'small', 'large'),
  disk: fc.constantFrom(10, 10, 10, 20),
  protect: oneIn(8, fc.constant(true)),
});

/** Half of them aim at a kind of call that changes something, since most calls only read. */
function mishap(kinds, mostCalls) {
  const common = { what: fc.constantFrom('fault', 'kill'), when: fc.constantFrom('before', 'after') };
  return weighted(
    [2, fc.constant(undefined)],
    [2, fc.record({ ...common, at: fc.constant('any'), skip: fc.noBias(fc.nat(mostCalls)) })],
    [2, fc.record({ ...common, at: fc.constantFrom(...kinds), skip: fc.constantFrom(0, 0, 1, 2) })],
  );
}

const apply = fc.record({
  command: fc.constant('apply'),
  flags: fc
    .tuple(
      oneIn(2, fc.constant('-P')),
      oneIn(4, fc.constant('--hard')),
      oneIn(7, fc.constant('--no-deploy')),
      oneIn(7, fc.constant('--on-failure=destroy')),
    )
    .map((flags) => flags.filter(Boolean)),
  mishap: mishap(
    ['add VM', 'create', 'mark', 'write key', 'script', 'inline_script', 'minion', 'start_action', 'finish'],
    45,
  ),
});

const destroy = fc.record({
  command: fc.constant('destroy'),
  /** Without one, it is the whole map. */
  typed: oneIn(3, name),
  flags: fc.subarray(['-P']),
  mishap: mishap(['mark', 'write key', 'destroy', 'remove card', 'remove key'], 16),
});

/** A command that changes or removes VMs which exist. `again` has it run once more if its mishap happens. */
function changeBy(flag, kinds, mostCalls) {
  const isRoll = flag !== '--prune';
  return fc.record({
    command: fc.constant('apply'),
    ...(isRoll && {
      names: oneIn(2, fc.subarray(NAMES, { minLength: 1 })),
      batch: oneIn(2, fc.constantFrom(1, 2)),
    }),
    flags: fc
      .tuple(oneIn(3, fc.constant('-P')), oneIn(7, fc.constant('--on-failure=destroy')))
      .map((flags) => [flag, ...flags.filter(Boolean)]),
    mishap: mishap(kinds, mostCalls),
    again: fc.constantFrom(true, true, false),
  });
}

const change = weighted(
  [2, changeBy('--update', ['mark', 'stop', 'resize', 'start', 'reconfigure', 'minion', 'finish'], 45)],
  [2, changeBy('--replace', ['mark', 'destroy', 'remove key', 'add VM', 'script', 'minion', 'finish'], 90)],
  [1, changeBy('--prune', ['mark', 'destroy', 'remove card', 'remove key'], 20)],
);

const unprotect = fc.constant({ command: 'unprotect', flags: [] });

const command = weighted([3, apply], [1, destroy]);
const order = fc.noShrink(fc.noBias(fc.nat()));

function run(...commands) {
  return fc.record({ kind: fc.constant('run'), plans: fc.tuple(...commands), runner: fc.nat(1), order });
}

const editAll = fc.record({
  kind: fc.constant('edit all'),
  changes: fc.constantFrom(
    { image: 'ubuntu' },
    { image: 'arch' },
    { size: 'huge' },
    { disk: 30 },
    { role: 'new' },
  ),
});
const drop = fc.record({ kind: fc.constant('drop'), name });

const step = weighted(
  [8, run(command)],
  [3, run(command, command)],
  [1, run(change)],
  [3, fc.record({ kind: fc.constant('edit'), name, node })],
  [1, drop],
  [1, fc.record({ kind: fc.constant('mend') })],
  [1, fc.record({ kind: fc.constant('delete the cache') })],
  [
    2,
    fc.record({
      kind: fc.constant('foreign'),
      owner: fc.constantFrom('a stranger', 'another site', 'another site, unfinished', 'another map'),
      name: fc.constantFrom('theirs', 'old', ...NAMES),
    }),
  ],
);

const laterStep = weighted([8, run(change)], [4, editAll], [1, drop], [1, run(unprotect)], [5, step]);

/** Each runner has its own copy of the map. */
const VERBS = { apply: ['--map-id', 'site'], destroy: ['-d'], unprotect: ['-a', 'unprotect'] };

export function wordsOf({ command: verb, typed, names = [], batch, flags }) {
  const target = typed === undefined ? ['-m', 'site.map', ...names] : [typed];
  return [...VERBS[verb], ...target, ...flags, ...(batch ? [`--batch=${batch}`] : []), '-y'];
}

function planText(plan) {
  const { what, when, at, skip } = plan.mishap ?? {};
  return wordsOf(plan).join(' ') + (what ? ` [${what} ${when} '${at}' call ${skip + 1}]` : '');
}

function stepText({ kind, plans, ...details }) {
  return `${plans ? plans.map(planText).join(' beside ') : kind} ${JSON.stringify(details)}`;
}

function readable(one) {
  const text = () => ['', `map ${JSON.stringify(one.nodes)}`, ...one.steps.map(stepText), ''].join('\n  ');
  return { ...one, [fc.toStringMethod]: text };
}

/** It starts with an empty cloud. */
export const sequence = fc
  .record({
    nodes: fc.dictionary(name, node, { minKeys: 1, maxKeys: 2, noNullPrototype: true }),
    steps: fc.array(step, { minLength: 1, maxLength: 10, size: 'max' }),
  })
  .map(readable);

const soundNode = node.map((one) => ({ ...one, master: MASTER }));
const FIRST_APPLY = { kind: 'run', plans: [{ command: 'apply', flags: [] }], runner: 0, order: 0 };

/** It starts with three VMs that work, and a map that has changed since. */
export const fleetSequence = fc
  .record({
    nodes: fc.record(Object.fromEntries(NAMES.map((one) => [one, soundNode]))),
    edit: editAll,
    steps: fc.array(laterStep, { minLength: 1, maxLength: 7, size: 'max' }),
  })
  .map(({ nodes, edit, steps }) => readable({ nodes, steps: [FIRST_APPLY, edit, ...steps] }));
