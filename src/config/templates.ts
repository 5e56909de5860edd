import { dirname, isAbsolute } from 'node:path';
import { SettingError } from '../support/errors.ts';
import { Secret } from '../support/data.ts';
import { localPath } from '../support/text.ts';
import { TemplateError } from '../template/errors.ts';
import { DEFAULT_SYNTAX } from '../template/markup.ts';
import type { Environment, Template, Variables } from '../template/template.ts';
import { placeText, scalarAt } from '../yaml/tree.ts';
import { COMMAND_LINE } from './files.ts';
import type { Config } from './config.ts';
import {
  globalsOf,
  optionsOf,
  sdbData,
  vmDataOf,
  type Facts,
  type TemplateVm,
} from './template-variables.ts';

/** What a deploy script is given besides `opts`. */
interface ScriptVariables {
  /** Laid over the VM's settings. */
  readonly facts: Facts;
  readonly minion: () => string;
}

export type ScriptRenderer = (spec: TemplateVm, variables: ScriptVariables) => string;

export function fileRoots(config: Config): string[] {
  return (config.settings.file_roots['base'] ?? []).map((root) => localPath(root, config));
}

/** The names in a line of renderers, such as `jinja|yaml`. Salt's older name for that pair is `yaml_jinja`. */
export function renderersIn(line: string): string[] {
  const piped = line.trim().replace(/^(yaml|json)_(\w+)$/, '$2|$1');
  return piped.split('|').map((name) => name.trim());
}

export function rendersUserData({ settings }: TemplateVm): boolean {
  return Boolean(settings.userdata_template);
}

/** A problem with a template that a setting names is reported at that setting, with its own place too. */
function rendered(template: Template, variables: Variables, setting: string): string {
  try {
    return template.render(variables).text;
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    throw new SettingError(setting, `${placeText(error.place)}: ${error.message}`);
  }
}

/** Sets templates up as salt-cloud does for maps, for deploy scripts and for user data. */
export class Templates {
  /** The environment variables that the templates have read. */
  readonly variables = new Map<string, string>();
  readonly #config: Config;
  readonly #userData = new Map<string, Template>();
  #engine: typeof Template | undefined;

  constructor(config: Config) {
    this.#config = config;
  }

  /** Call this before any other method. It is separate so that a run without templates never loads the engine. */
  async load(): Promise<void> {
    this.#engine = (await import('../template/template.ts')).Template;
  }

  /** A template as Salt's `jinja` renderer reads it. */
  ofSalt(path: string, text: string): Template {
    const {
      jinja_env: syntax = DEFAULT_SYNTAX,
      jinja_trim_blocks: trims,
      jinja_lstrip_blocks: strips,
      allow_undefined,
    } = this.#config.settings;
    return this.#open(path, text, {
      dialect: 'salt',
      strict: !allow_undefined,
      syntax: {
        ...syntax,
        trim_blocks: trims || syntax.trim_blocks,
        lstrip_blocks: strips || syntax.lstrip_blocks,
      },
    });
  }

  /** salt-cloud renders a deploy script with plain Jinja, which no setting changes. */
  script(path: string, text: string): ScriptRenderer {
    const config = this.#config;
    const template = this.#open(path, text, { dialect: 'jinja', strict: false, syntax: DEFAULT_SYNTAX });
    return (spec, { facts, minion }) =>
      rendered(
        template,
        { opts: () => optionsOf(config), vm: () => vmDataOf(spec, config, facts), minion },
        'script',
      );
  }

  /** The text as it is, unless the VM has a `userdata_template`. */
  userData(spec: TemplateVm, text: string, path = 'userdata'): string {
    this.#config.redactor.addWithin(text, 'command');
    const renderer = spec.settings.userdata_template;
    if (!renderer) return text;
    if (renderer !== true && renderersIn(renderer).join() !== 'jinja')
      throw new SettingError(
        'userdata_template',
        `renderer '${renderer}' is not supported for user data; 'jinja' is`,
      );
    const key = `${path}\0${text}`;
    const template = this.#userData.get(key) ?? this.ofSalt(path, text);
    this.#userData.set(key, template);
    const result = rendered(template, globalsOf(this.#config, spec), 'userdata_template');
    // User data that is written in a setting is a secret, and so is what it becomes.
    if (this.#config.redactor.knows(text)) this.#config.redactor.add(new Secret(result));
    return result;
  }

  #open(path: string, text: string, options: Pick<Environment, 'dialect' | 'strict' | 'syntax'>): Template {
    if (!this.#engine) throw new Error('a template was opened before the engine was loaded');
    const { env, redactor } = this.#config;
    // A pipe, or text from a setting, has nothing beside it. Salt looks only in file_roots, so those come first.
    const beside = isAbsolute(path) && !/^\/(?:dev|proc)\//.test(path) ? [dirname(path)] : [];
    return new this.#engine(path, text, {
      ...options,
      env,
      onVariable: (name, value) => this.variables.set(name, value),
      redactor,
      sdb: (uri) => sdbData(scalarAt(COMMAND_LINE, uri), this.#config),
      roots: [...fileRoots(this.#config), ...beside],
    });
  }
}
