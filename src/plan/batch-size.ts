/** A number of VMs, or a share of those in the roll, such as `25%`. */
export type BatchSize = number | `${number}%`;

/** For a message. */
export const BATCH_SIZES = 'a whole number from 1, or a share from 1% to 100%';

export function isBatchSize(size: unknown): size is BatchSize {
  if (typeof size === 'number') return Number.isInteger(size) && size > 0;
  return typeof size === 'string' && /^(?:[1-9]\d?|100)%$/.test(size);
}

/** A share is rounded down, and is never less than one VM. */
export function countOf(size: BatchSize, total: number): number {
  return typeof size === 'number' ? size : Math.max(Math.floor((total * parseInt(size)) / 100), 1);
}
