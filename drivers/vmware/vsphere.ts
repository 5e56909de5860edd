import type { Provider } from 'cloudctl/driver';
import { PendingClones } from './inventory/pending-clones.ts';
import { Inventory } from './inventory/inventory.ts';
import { KeptStore } from './kept/store.ts';
import type { ProviderSettings } from './settings/provider.ts';
import { Properties } from './soap/properties.ts';
import { Session } from './soap/session.ts';
import { Tasks } from './soap/tasks.ts';
import { Watcher } from './soap/watcher.ts';

/** One provider's vCenter or ESXi host. */
export interface Vsphere {
  readonly settings: ProviderSettings;
  readonly session: Session;
  readonly properties: Properties;
  readonly watcher: Watcher;
  readonly tasks: Tasks;
  readonly inventory: Inventory;
  readonly pendingClones: PendingClones;
  readonly kept: KeptStore;
}

/** This contacts nothing: the first request logs in. */
export function vsphereOf(provider: Provider<ProviderSettings>): Vsphere {
  const { settings, log } = provider;
  const session = new Session(provider);
  const properties = new Properties(session);
  const watcher = new Watcher(session, log);
  const tasks = new Tasks(session, watcher, properties, settings.task_timeout);
  const inventory = new Inventory(session, properties);
  const pendingClones = new PendingClones({ session, properties, tasks });
  const kept = new KeptStore({ session, properties, tasks }, provider.isThisSite);
  return { settings, session, properties, watcher, tasks, inventory, pendingClones, kept };
}
