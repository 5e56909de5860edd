/** The operator's own streams, for a shell on a host. */
export interface Terminal {
  readonly input: NodeJS.ReadStream;
  readonly output: NodeJS.WriteStream;
  readonly errors: NodeJS.WriteStream;
  /** As in `TERM`. */
  readonly kind: string;
}
