// The package has no types of its own. These are the parts of it that are used.
declare module 'saxen' {
  export class Parser {
    on(
      event: 'openTag',
      handler: (name: string, attributes: () => Record<string, string> | false) => void,
    ): void;
    on(event: 'text' | 'cdata', handler: (text: string) => void): void;
    /** An attention is a declaration, such as `<!DOCTYPE ...>`. */
    on(event: 'closeTag' | 'attention', handler: () => void): void;
    /** For what is not well formed, and would be passed over. */
    on(event: 'warn', handler: (problem: Error) => void): void;
    /** Throws if the text is not well formed. */
    parse(text: string): void;
  }
}
