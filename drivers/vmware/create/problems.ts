import { CloudError, SettingError, type Obstacle } from 'cloudctl/driver';
import { WireError } from 'cloudctl/driver/http';
import { AmbiguousName } from '../inventory/tree.ts';
import { Fault } from '../soap/faults.ts';

/** What is wrong with one VM's settings. Checking goes on after each, so that all are reported at once. */
export class Problems {
  readonly found: SettingError[] = [];
  /** Questions that vSphere refused to answer. They say nothing about the settings. */
  readonly refusals: Fault[] = [];
  /** The VM's place could not be resolved. It might have settled an ambiguous name, so none is reported. */
  placeIsUnknown = false;
  readonly #signal: AbortSignal;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  get any(): boolean {
    return this.found.length + this.refusals.length > 0;
  }

  add(setting: string, message: string): void {
    if (!this.found.some((known) => known.message === message))
      this.found.push(new SettingError(setting, message));
  }

  /** For a precheck, in which a question that was refused only gives a warning. */
  obstaclesFor(vm: string, warn: (message: string) => void): Obstacle[] {
    for (const { message } of this.refusals) warn(`not everything could be checked: ${message}`);
    return this.found.map(({ setting, message }) => ({ vms: [vm], message, setting }));
  }

  /** Resolves to `undefined` if the work finds a problem, which is reported at `setting` unless it names its own. */
  async check<T>(setting: string, work: () => T | Promise<T>): Promise<T | undefined> {
    try {
      return await work();
    } catch (error) {
      if (this.#signal.aborted || error instanceof WireError || !(error instanceof CloudError)) throw error;
      if (error instanceof Fault) this.refusals.push(error);
      else if (!(this.placeIsUnknown && error instanceof AmbiguousName))
        this.add(error instanceof SettingError ? error.setting : setting, error.message);
      return undefined;
    }
  }

  /** As `check`, for a setting that need not be given. */
  async lookUp<T>(
    setting: string,
    text: string | undefined,
    find: (text: string) => T | Promise<T>,
  ): Promise<T | undefined> {
    return text === undefined ? undefined : this.check(setting, () => find(text));
  }
}
