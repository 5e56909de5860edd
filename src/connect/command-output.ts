import { stripVTControlCharacters } from 'node:util';
import { REDACTED } from '../support/data.ts';
import { presentable, Tail } from './lines.ts';

const MOST_LINES = 1_000_000;
const MOST_CHARACTERS = 100_000_000;
export const FLOOD_NOTICE = 'cloudctl: the rest of this output is left out, as there is too much';
/** A long run of base64, or a line of nothing else. */
const KEY_TEXT = /[A-Za-z\d+/]{20,}=*|^[A-Za-z\d+/]+=*$/g;

/** Gives a function that takes the lines of one output in turn. A key that the host made is no secret that cloudctl knows, so it is recognised by its form. */
export function keyHider(): (line: string) => string {
  let isInKey = false;
  return (line) => {
    const isBoundary = line.includes('PRIVATE KEY-----');
    if (!isBoundary && !isInKey) return line;
    // Its lines may be coloured, have a prefix, or be joined into one.
    const plain = stripVTControlCharacters(line);
    const hidden = plain.replace(KEY_TEXT, REDACTED);
    isInKey = isBoundary ? /BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s*$/.test(plain) : hidden !== plain;
    return hidden;
  };
}

/** What one remote command prints, made fit to show. Of a flood only the end is kept, which costs little. */
export class CommandOutput {
  readonly #scrub: (text: string) => string;
  readonly #tail: Tail;
  /** Not yet made presentable. */
  readonly #flood: Tail;
  #listener: ((line: string) => void) | undefined;
  #lines = 0;
  #characters = 0;
  readonly #withoutKey = keyHider();

  /** `keep` is how many of the last lines to keep, if more than an error message needs. */
  constructor(scrub: (text: string) => string, keep?: number, listener?: (line: string) => void) {
    this.#scrub = scrub;
    this.#listener = listener;
    this.#tail = new Tail(keep);
    this.#flood = new Tail(keep);
  }

  get lastLines(): readonly string[] {
    for (const raw of this.#flood.take()) this.#tail.add(presentable(raw, this.#scrub));
    return this.#tail.lines;
  }

  add(line: string): void {
    const raw = this.#withoutKey(line);
    if (this.#isFlood) return this.#flood.add(raw);
    this.#lines++;
    this.#characters += raw.length;
    const text = presentable(raw, this.#scrub);
    this.#tail.add(text);
    if (text !== '') this.#listener?.(text);
    if (this.#isFlood) this.#listener?.(FLOOD_NOTICE);
  }

  /** What comes from now on is only kept. */
  silence(): void {
    this.#listener = undefined;
  }

  get #isFlood(): boolean {
    return this.#lines >= MOST_LINES || this.#characters >= MOST_CHARACTERS;
  }
}
