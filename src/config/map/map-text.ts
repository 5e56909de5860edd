import { TemplateError } from '../../template/errors.ts';
import { hasMarkup } from '../../template/markup.ts';
import { child, Source, type Origin } from '../../yaml/tree.ts';
import type { Config } from '../config.ts';
import type { Problem } from '../diagnostics.ts';
import { globalsOf } from '../template-variables.ts';
import { renderersIn, Templates } from '../templates.ts';

/** A master's `renderer` often ends in `gpg`, which leaves alone whatever is not encrypted. */
const KNOWN = ['jinja', 'yaml', 'json', 'gpg'];
/** A first line such as `#!yaml` names the map's own renderers. `#!/bin/sh` names none. */
const OWN_RENDERERS = /^#!(?!\/)(.*)/;
const ENCRYPTED = '-----BEGIN PGP MESSAGE-----';

interface MapText {
  readonly text: string;
  /** Present if a template made the text. */
  readonly origin?: Origin;
  /** Where the template may have lost nodes. */
  readonly gaps?: readonly Problem[];
  /** The environment variables that the template read. */
  readonly variables?: ReadonlyMap<string, string>;
}

async function throughJinja(path: string, text: string, config: Config): Promise<MapText | undefined> {
  const templates = new Templates(config);
  await templates.load();
  const template = templates.ofSalt(path, text);
  const attempt = (): MapText | TemplateError => {
    try {
      const output = template.render(globalsOf(config));
      return {
        text: output.text,
        origin: (position) => output.originOf(position),
        gaps: output.gaps,
        variables: templates.variables,
      };
    } catch (error) {
      if (error instanceof TemplateError) return error;
      throw error;
    }
  };
  await config.sdb.rehearse(attempt);
  const rendered = attempt();
  if (!(rendered instanceof TemplateError)) return rendered;
  config.files.fail(rendered.place, rendered.message);
  return undefined;
}

/** A map's text once its renderers have run, or `undefined` once the reason has been reported. */
export async function renderMap(path: string, text: string, config: Config): Promise<MapText | undefined> {
  const own = OWN_RENDERERS.exec(text)?.[1];
  const renderers = renderersIn(own ?? config.settings.renderer);
  const fail = (message: string): undefined => {
    const setting = own === undefined ? child(config.base, 'renderer') : undefined;
    config.files.fail(setting ?? { source: new Source(path, text), offset: 0 }, message);
    return undefined;
  };
  const unknown = renderers.find((name) => !KNOWN.includes(name));
  if (unknown !== undefined) return fail(`renderer '${unknown}' is not supported`);

  const isTemplate = renderers.includes('jinja') && hasMarkup(text, config.settings.jinja_env);
  if (isTemplate && renderers.lastIndexOf('jinja') > 0) return fail("renderer 'jinja' can only come first");
  const rendered = isTemplate ? await throughJinja(path, text, config) : { text };
  return renderers.includes('gpg') && rendered?.text.includes(ENCRYPTED)
    ? fail(`renderer 'gpg' is not supported, and ${path} holds an encrypted value`)
    : rendered;
}
