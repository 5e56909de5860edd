import { inspect } from 'node:util';
import { entriesOf, isList, isMapping, type Data } from './data.ts';
import { quote } from './shell.ts';

export const REDACTED = '<redacted>';

/** Text that prints as `<redacted>` however it is printed. Only `reveal()` gives it up. */
export class Secret {
  readonly #text: string;

  constructor(text: string) {
    this.#text = text;
  }

  reveal(): string {
    return this.#text;
  }

  toString(): string {
    return REDACTED;
  }

  toJSON(): string {
    return REDACTED;
  }

  [inspect.custom](): string {
    return REDACTED;
  }
}

/** For names that nobody declared, such as those under `script_env` and `minion`. */
export function namesASecret(name: string): boolean {
  return /pass(word|wd|phrase)|secret|token|credential|(^|[_.-])(pass|pw|pem)$|[_.-]pwd$|(api|priv|private|access|[_.-])key$/i.test(
    name,
  );
}

export function withoutUrlPasswords(text: string): string {
  return text.replace(/(:\/\/[^\s/:@]*:)[^\s/]+@/g, `$1${REDACTED}@`);
}

/** A copy without the values whose names suggest a secret, or that `declared` knows for one, and without passwords in URLs. */
export function hideSecrets(data: Data, declared: (name: string) => boolean = () => false): Data {
  if (isList(data)) return data.map((item) => hideSecrets(item, declared));
  if (!isMapping(data)) return typeof data === 'string' ? withoutUrlPasswords(data) : data;
  return new Map(
    entriesOf(data).map(([key, value]) => {
      const secret = value !== null && (namesASecret(String(key)) || declared(String(key)));
      return [
        typeof key === 'string' ? withoutUrlPasswords(key) : key,
        secret ? REDACTED : hideSecrets(value, declared),
      ];
    }),
  );
}

/** A copy with `scrub` applied to every text in it. */
export function scrubbed(data: Data, scrub: (text: string) => string): Data {
  if (isList(data)) return data.map((item) => scrubbed(item, scrub));
  if (!isMapping(data)) return typeof data === 'string' ? scrub(data) : data;
  return new Map(
    entriesOf(data).map(([key, value]) => [
      typeof key === 'string' ? scrub(key) : key,
      scrubbed(value, scrub),
    ]),
  );
}

/** Hiding every "a" or "42" would make messages unreadable, and give the secret away by its gaps. */
const SHORTEST_HIDDEN = 4;
const PEM_BOUNDARY = /^\s*-----[A-Z\d ]+-----\s*$/;

/** As it stands in the files that are uploaded, and in a request that a server may quote back. */
function formsOf(text: string): string[] {
  return [
    text,
    text.replaceAll("'", "''"),
    JSON.stringify(text).slice(1, -1),
    quote(text),
    text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`),
    // Through a buffer, since half a surrogate pair cannot be encoded.
    encodeURIComponent(Buffer.from(text).toString()),
  ];
}

/** Removes known secrets from text that others wrote: remote output and error messages. */
export class Redactor {
  readonly #texts = new Set<string>();
  readonly #whole = new Set<string>();
  #longestFirst: string[] | undefined;

  add(secret: Secret): void {
    if (secret.reveal().length >= SHORTEST_HIDDEN) this.#whole.add(secret.reveal());
    // Output is handled a line at a time, so each line of a key must be recognised alone.
    for (const line of secret.reveal().split(/[\r\n]+/)) {
      if (line.trim().length < SHORTEST_HIDDEN || PEM_BOUNDARY.test(line) || this.#texts.has(line)) continue;
      for (const form of formsOf(line)) this.#texts.add(form);
      this.#longestFirst = undefined;
    }
  }

  /** Whether this text is one of the secrets. */
  knows(text: string): boolean {
    return this.#whole.has(text);
  }

  scrub(text: string): string {
    this.#longestFirst ??= [...this.#texts].toSorted((a, b) => b.length - a.length);
    return this.#longestFirst.reduce((rest, secret) => rest.replaceAll(secret, REDACTED), text);
  }
}
