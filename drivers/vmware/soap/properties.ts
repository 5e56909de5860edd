import { CloudError, Paging } from 'cloudctl/driver';
import { WireError } from 'cloudctl/driver/http';
import { Fault, isFault } from './faults.ts';
import type { Login } from './login.ts';
import { typed, type Call, type Struct } from './request.ts';
import type { Session } from './session.ts';
import type { Ref, Value } from './value.ts';

const PAGE_SIZE = 1000;
/** Any of vSphere's types may have these. */
const DYNAMIC = ['dynamicType', 'dynamicProperty'];
const PAGE_FIELDS = ['objects', 'token', ...DYNAMIC];
const OBJECT_FIELDS = ['propSet', 'obj', 'missingSet', ...DYNAMIC];

/** An object's properties, by path. One that is unset, or that the user may not read, is absent. */
export type Props = ReadonlyMap<string, Value>;

/** The property paths to fetch, by type of object. */
export type Paths = Readonly<Record<string, readonly string[]>>;

export interface ManagedObject {
  readonly ref: Ref;
  readonly props: Props;
}

/** A filter on the objects that a property of `view` refers to. */
export function filterOnView(view: Ref, paths: Paths, path: string = 'view'): Struct {
  const contents = typed('TraversalSpec', { type: view.type, path, skip: false });
  const propSet = Object.entries(paths).map(([type, pathSet]) => ({ type, pathSet }));
  return { propSet, objectSet: { obj: view, skip: true, selectSet: contents } };
}

export function filterOn(obj: Ref, pathSet: readonly string[]): Struct {
  return { propSet: { type: obj.type, pathSet }, objectSet: { obj } };
}

/** Throws for an expired login, which vSphere reports property by property in a sound reply. Returns the harmless faults. */
export function checkFaults(content: Value): Fault[] {
  const faults = content.all('missingSet').map((missing) => Fault.localized(missing.at('fault')));
  const fatal = faults.find((fault) => isFault(fault, 'NotAuthenticated', 'InvalidProperty'));
  if (fatal) throw fatal;
  return faults;
}

function malformedList(what: string): CloudError {
  return new CloudError(`vSphere's list of objects cannot be read: ${what}`);
}

/** An unknown element might hold objects, which would then be taken not to exist. */
function checkHoldsOnly({ name, text, children }: Value, fields: readonly string[]): void {
  const stray = children.find((child) => !fields.includes(child.name));
  if (stray || text.trim() !== '')
    throw malformedList(`its <${name}> holds ${stray ? `a <${stray.name.slice(0, 100)}>` : 'text'}`);
}

function objectsIn(content: Value): ManagedObject[] {
  const deletedMeanwhile = checkFaults(content).some((fault) => isFault(fault, 'ManagedObjectNotFound'));
  if (deletedMeanwhile) return [];
  checkHoldsOnly(content, OBJECT_FIELDS);
  const [obj, another] = content.all('obj');
  const ref = another ? undefined : obj?.ref;
  if (!ref?.value) throw malformedList('an object has no reference of its own');
  const props = new Map<string, Value>();
  for (const property of content.all('propSet')) {
    const [name, value] = property.children;
    if (name && value) props.set(name.text, value);
  }
  return [{ ref, props }];
}

/** Only the first reply may lack a page, which says that there are no objects. */
function pageIn(response: Value, isFirst: boolean): Value | undefined {
  checkHoldsOnly(response, ['returnval']);
  const [page, another] = response.children;
  if (another || !(page || isFirst)) throw malformedList(`a reply has ${another ? 'two pages' : 'no page'}`);
  if (page) checkHoldsOnly(page, PAGE_FIELDS);
  return page;
}

async function retrieve(login: Login, specSet: Struct, signal: AbortSignal): Promise<ManagedObject[]> {
  const on = 'propertyCollector';
  const found = new Map<string, ManagedObject>();
  const paging = new Paging("vSphere's objects");
  const first = { on, method: 'RetrievePropertiesEx', with: { specSet, options: { maxObjects: PAGE_SIZE } } };
  for (let call: Call = first; ;) {
    const { response, bytes } = await login.send(call, signal);
    const page = pageIn(response, call === first);
    const before = found.size;
    for (const one of page?.all('objects').flatMap(objectsIn) ?? []) found.set(one.ref.key, one);
    const [token, another] = page?.all('token').map(({ text }) => text) ?? [];
    if (another !== undefined) throw malformedList('a page has two tokens');
    if (!token) return [...found.values()];
    // A token names a retrieval and not always a place in it, so it may come again as long as new objects do.
    paging.turn(`${found.size} ${token}`, { items: found.size - before, bytes });
    call = { on, method: 'ContinueRetrievePropertiesEx', with: { token } };
  }
}

type Reader = Pick<Session, 'read' | 'lifetime'>;

/** Reads properties with the property collector. */
export class Properties {
  readonly #session: Reader;

  constructor(session: Reader) {
    this.#session = session;
  }

  /** Resolves to `undefined` if the object is gone. */
  of(ref: Ref, paths: readonly string[], signal: AbortSignal): Promise<Props | undefined> {
    return this.#session.read(async (login) => {
      try {
        return (await retrieve(login, filterOn(ref, paths), signal))[0]?.props;
      } catch (error) {
        if (isFault(error, 'ManagedObjectNotFound')) return undefined;
        throw error;
      }
    }, signal);
  }

  async ofExisting(ref: Ref, paths: readonly string[], signal: AbortSignal): Promise<Props> {
    const props = await this.of(ref, paths, signal);
    if (!props) throw new CloudError(`the ${ref.type} ${ref.value} no longer exists`);
    return props;
  }

  /** Every object of these types in the inventory. */
  all(paths: Paths, signal: AbortSignal): Promise<ManagedObject[]> {
    return this.#throughView(Object.keys(paths), (view) => filterOnView(view, paths), signal);
  }

  /** The objects that a property of another refers to. */
  referredTo(ref: Ref, path: string, paths: Paths, signal: AbortSignal): Promise<ManagedObject[]> {
    return this.#session.read((login) => retrieve(login, filterOnView(ref, paths, path), signal), signal);
  }

  /** The tasks that are under way, and those that have lately ended. */
  recentTasks(paths: readonly string[], signal: AbortSignal): Promise<ManagedObject[]> {
    return this.#session.read(
      (login) =>
        retrieve(login, filterOnView(login.service('taskManager'), { Task: paths }, 'recentTask'), signal),
      signal,
    );
  }

  /** Some object of this type, if there is one. */
  async anyOfType(type: string, signal: AbortSignal): Promise<Ref | undefined> {
    const [view] = await this.#throughView([type], (ref) => filterOn(ref, ['view']), signal);
    return view?.props.get('view')?.children[0]?.ref;
  }

  #throughView(
    types: readonly string[],
    filter: (view: Ref) => Struct,
    signal: AbortSignal,
  ): Promise<ManagedObject[]> {
    return this.#session.read(async (login) => {
      const view = await login.viewOf(types, this.#session.lifetime);
      try {
        return await retrieve(login, filter(view), signal);
      } catch (error) {
        if (!isFault(error, 'ManagedObjectNotFound')) throw error;
        if (error.detail?.at('obj')?.ref?.key === view.key)
          throw new Fault('the login has expired', undefined, 'NotAuthenticated');
        // One object that is deleted meanwhile can fail the whole retrieval, which is then worth another try.
        throw new WireError(error.message);
      }
    }, signal);
  }
}
