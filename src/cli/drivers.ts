import type { DriverCatalog } from '../config/site.ts';

/** The built-in drivers, by the name that a provider gives. Each is loaded on first use. */
export const builtInDrivers: DriverCatalog = new Map([
  ['saltify', async () => (await import('../../drivers/saltify/index.ts')).saltify],
]);
