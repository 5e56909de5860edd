// Jinja is not rendered yet. Until it is, text that Jinja would change is refused, because sending it
// as it stands would create the wrong machines or run the wrong commands.

/** The offset of the first Jinja expression, statement or comment, if the text has one. */
export function findMarkup(text: string): number | undefined {
  const lastCommentEnd = text.lastIndexOf('#}');
  for (const { 0: opener, index } of text.matchAll(/\{[{%#]/g)) {
    // The shell's `${#name}` opens a comment only if something later closes it.
    if (opener !== '{#' || lastCommentEnd > index + 1) return index;
  }
  return undefined;
}
