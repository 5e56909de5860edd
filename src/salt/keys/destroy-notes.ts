// A VM's mark goes with the VM. So what must be removed after it is noted beside the master's keys, until it is.
import * as z from 'zod';
import { RecordFormat } from '../../support/record-format.ts';
import type { KeyDirectory } from './backend.ts';
import { Notes } from './notes.ts';

const note = z.object({
  /** The driver and the VM's id. Only once no VM has this id is anything removed: the name may just have changed. */
  instance: z.string(),
  name: z.string(),
  /** As `alias:driver`. */
  provider: z.string(),
  /** The key that is to go, accepted or not. It is in the same store as the note. */
  key: z.object({ id: z.string(), fingerprint: z.string() }).optional(),
  /** For the driver's `removeParts`. */
  parts: z.array(z.string()),
});

export type DestroyNote = z.output<typeof note>;

export function destroyNotesIn(directory: KeyDirectory): Notes<DestroyNote> {
  return new Notes(directory, 'cloudctl-destroying', new RecordFormat(1, note), ({ instance }) => instance);
}
