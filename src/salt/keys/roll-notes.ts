// Nothing on a VM says whether a roll has replaced it yet. So a roll of named nodes notes the VMs that it began with, until it ends.
import * as z from 'zod';
import { RecordFormat } from '../../support/record-format.ts';
import type { KeyDirectory } from './backend.ts';
import { Notes } from './notes.ts';

const note = z.object({
  /** A digest of the nodes' providers and names. */
  roll: z.string(),
  /** The driver and the id of each old VM. */
  instances: z.array(z.string()),
});

export type RollNote = z.output<typeof note>;

export function rollNotesIn(directory: KeyDirectory): Notes<RollNote> {
  return new Notes(directory, 'cloudctl-replacing', new RecordFormat(1, note), ({ roll }) => roll);
}
