import { Fault, isFault } from './faults.ts';
import type { Login } from './login.ts';
import { faultsIn, filterOn, filterOnView, type Paths, type Props } from './properties.ts';
import type { Struct } from './request.ts';
import type { Ref, Value } from './value.ts';

/** Short enough for the idle limits of proxies and firewalls. */
const HOLD_SECONDS = 25;
const EVENTS_KEPT = 100;
const DAY_MS = 86_400_000;

const WATCHED: Paths = {
  Task: ['info'],
  VirtualMachine: [
    'runtime.powerState',
    'guest.toolsRunningStatus',
    'guest.hostName',
    'guest.ipAddress',
    'guest.net',
  ],
  HostSystem: ['runtime.connectionState', 'runtime.bootTime'],
};

/** Among a VM's properties: the event with which its customization ended. */
export const CUSTOMIZATION_END = 'customization';

const CUSTOMIZATION_ENDS = [
  'CustomizationSucceeded',
  'CustomizationFailed',
  'CustomizationLinuxIdentityFailed',
  'CustomizationNetworkSetupFailed',
  'CustomizationSysprepFailed',
  'CustomizationUnknownFailure',
];

/** One property collector, whose filter covers a list of objects that can change while it waits. */
export class Feed {
  readonly login: Login;
  readonly #signal: AbortSignal;
  readonly #collector: Ref;
  readonly #list: Ref;
  readonly #members = new Map<string, Ref>();
  readonly #states = new Map<string, Props | 'gone'>();
  readonly #endings = new Map<string, Value>();
  #version = '';
  #hasEvents = false;

  private constructor(login: Login, signal: AbortSignal, collector: Ref, list: Ref) {
    this.login = login;
    this.#signal = signal;
    this.#collector = collector;
    this.#list = list;
  }

  static async open(login: Login, signal: AbortSignal): Promise<Feed> {
    const [collector, list] = await Promise.all([
      login.make({ on: login.service('propertyCollector'), method: 'CreatePropertyCollector' }, signal),
      login.make({ on: login.service('viewManager'), method: 'CreateListView' }, signal),
    ]);
    const feed = new Feed(login, signal, collector, list);
    await feed.#filter(filterOnView(list, WATCHED));
    return feed;
  }

  /** A new object after each change, or `undefined` until the first report of it. */
  stateOf(ref: Ref): Props | 'gone' | undefined {
    return this.#states.get(ref.key);
  }

  /** Has the list hold these. Those that are no longer wanted go with the next addition, which saves a request. */
  async include(wanted: readonly Ref[]): Promise<void> {
    const keys = new Map(wanted.map((ref) => [ref.key, ref]));
    const add = [...keys.values()].filter(
      ({ key }) => !this.#members.has(key) && this.#states.get(key) !== 'gone',
    );
    if (add.length === 0) return;
    const remove = [...this.#members.values()].filter(({ key }) => !keys.has(key));
    for (const ref of add) this.#members.set(ref.key, ref);
    for (const { key } of remove) {
      this.#members.delete(key);
      this.#states.delete(key);
    }
    const { response } = await this.login.exchange(
      { on: this.#list, method: 'ModifyListView', with: { add, remove } },
      this.#signal,
    );
    for (const { ref } of response.all('returnval'))
      if (ref && keys.has(ref.key)) this.#states.set(ref.key, 'gone');
  }

  /** Also follows how customizations end. A user who may not read events still has the guest's own word. */
  async includeEvents(): Promise<void> {
    if (this.#hasEvents) return;
    this.#hasEvents = true;
    const filter = {
      time: { beginTime: new Date(Date.now() - DAY_MS).toISOString() },
      eventTypeId: CUSTOMIZATION_ENDS,
    };
    try {
      const events = await this.login.make(
        { on: this.login.service('eventManager'), method: 'CreateCollectorForEvents', with: { filter } },
        this.#signal,
      );
      await this.login.call(
        { on: events, method: 'SetCollectorPageSize', with: { maxCount: EVENTS_KEPT } },
        this.#signal,
      );
      await this.#filter(filterOn(events, ['latestPage']));
    } catch (error) {
      if (!(error instanceof Fault) || isFault(error, 'NotAuthenticated')) throw error;
    }
  }

  /** Waits for changes, or until the server gives up, and takes them in. */
  async advance(): Promise<void> {
    const args = { version: this.#version, options: { maxWaitSeconds: HOLD_SECONDS } };
    const updates = await this.login.call(
      { on: this.#collector, method: 'WaitForUpdatesEx', with: args },
      this.#signal,
      HOLD_SECONDS,
    );
    this.#version = updates?.at('version')?.text ?? this.#version;
    for (const update of updates?.all('filterSet').flatMap((filter) => filter.all('objectSet')) ?? [])
      this.#take(update);
  }

  /** Frees the server of it, and ends a wait that is under way. */
  async discard(): Promise<void> {
    await Promise.allSettled([
      this.login.call({ on: this.#collector, method: 'DestroyPropertyCollector' }, this.#signal),
      this.login.call({ on: this.#list, method: 'DestroyView' }, this.#signal),
    ]);
  }

  async #filter(spec: Struct): Promise<void> {
    await this.login.call(
      { on: this.#collector, method: 'CreateFilter', with: { spec, partialUpdates: false } },
      this.#signal,
    );
  }

  #take(update: Value): void {
    faultsIn(update);
    const ref = update.at('obj')?.ref;
    const changes = update
      .all('changeSet')
      .map((change) => [change.at('name')?.text ?? '', change.at('val')] as const);
    if (ref?.type === 'EventHistoryCollector')
      return this.#takeEvents(changes.flatMap(([, page]) => page?.children ?? []));
    if (!ref || !this.#members.has(ref.key)) return;
    // An object that was dropped from the list and has just been put back leaves before it enters.
    if (update.at('kind')?.text !== 'leave') this.#change(ref.key, changes);
    else if (this.#states.has(ref.key)) this.#states.set(ref.key, 'gone');
  }

  #takeEvents(events: readonly Value[]): void {
    const order = (event: Value | undefined): number => event?.at('key')?.number ?? -Infinity;
    for (const event of events) {
      const key = event.at('vm.vm')?.ref?.key;
      if (key === undefined || order(event) <= order(this.#endings.get(key))) continue;
      this.#endings.set(key, event);
      if (typeof this.#states.get(key) === 'object') this.#change(key, []);
    }
  }

  #change(key: string, changes: readonly (readonly [string, Value | undefined])[]): void {
    const before = this.#states.get(key);
    const props = new Map(before === 'gone' ? [] : before);
    for (const [path, value] of [...changes, [CUSTOMIZATION_END, this.#endings.get(key)] as const]) {
      if (value) props.set(path, value);
      else props.delete(path);
    }
    this.#states.set(key, props);
  }
}
