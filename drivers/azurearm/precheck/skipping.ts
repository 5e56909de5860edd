// A question that Azure refuses, or fails to answer, is no obstacle, only a warning.
import { CloudError, warnOnce, type Context } from 'cloudctl/driver';

/** Gives the handler for such a question. */
export function skipCheck(what: string, { signal, log }: Context): (error: unknown) => undefined {
  return (error) => {
    signal.throwIfAborted();
    if (!(error instanceof CloudError)) throw error;
    log('warning', `cannot check ${what} beforehand: ${error.message}`);
  };
}

/** A precheck logs only warnings, and many VMs can meet the same one. */
export function warningOnce(given: Context): Context {
  const warn = warnOnce();
  return { signal: given.signal, log: (_level, message) => warn(given, message) };
}
