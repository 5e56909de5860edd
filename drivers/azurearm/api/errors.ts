import { CloudError } from 'cloudctl/driver';
import * as z from 'zod';

const detail = z.object({
  code: z.string().optional(),
  message: z.string().optional(),
  target: z.string().nullish(),
});
const envelope = z.object({ error: detail.extend({ details: z.array(detail).nullish() }) });

export function parseJson(text: string | null | undefined): unknown {
  try {
    return JSON.parse(text ?? '');
  } catch {
    return undefined;
  }
}

/** An extension's failure comes with up to 8 KB of its script's output. */
const LONGEST_MESSAGE = 16_384;

/** Azure's own words, made safe for a terminal and for any outputter. */
export function quoted(text: string): string {
  const plain = text
    .slice(0, LONGEST_MESSAGE)
    .replaceAll('\r\n', '\n')
    .replace(/[^\P{Cc}\t\n]/gu, '?');
  return text.length > LONGEST_MESSAGE ? `${plain}...` : plain;
}

/** Azure's refusal of a request, or the failure of an operation that it had accepted. */
export class ArmError extends CloudError {
  override readonly name: string = 'ArmError';
  /** Of a failed operation, 200. */
  readonly status: number;

  constructor(status: number, body: unknown, fallback: string) {
    const error = envelope.safeParse(body).data?.error;
    const details = (error?.details ?? []).map(
      ({ code, message }) => ` (${[code, message].filter(Boolean).join(': ')})`,
    );
    const target = error?.target ? ` [${error.target}]` : '';
    super(quoted(`${error?.message ?? fallback}${target}${details.join('')}`), {
      code: error?.code && quoted(error.code),
    });
    this.status = status;
  }
}

/** Azure took the request, but how it ended cannot be asked. The resource itself has to be watched. */
export class OperationLost extends CloudError {
  override readonly name: string = 'OperationLost';
}

/** A missing subscription, or a 404 that is not ARM's, says nothing about whether the resource exists. */
export function isAbsent(error: unknown): boolean {
  return (
    error instanceof ArmError &&
    error.status === 404 &&
    error.code !== undefined &&
    error.code !== 'SubscriptionNotFound'
  );
}

/** The result of a read, or `undefined` if Azure says that there is no such thing. */
export async function ifPresent<T>(reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (isAbsent(error)) return undefined;
    throw error;
  }
}

export function isForbidden(error: unknown): boolean {
  return error instanceof ArmError && error.status === 403;
}

export function hasCode(error: unknown, code: string): boolean {
  return error instanceof ArmError && error.code === code;
}
