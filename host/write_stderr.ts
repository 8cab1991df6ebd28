let dropped = 0;

/**
 * Writes lines to stderr. A log on a full disk must not stop the work, so lines that do not fit are
 * dropped, and `linesAfter` is told how many were when the next ones are written.
 */
export function writeStderr(linesAfter: (dropped: number) => string[]): void {
  const lines = linesAfter(dropped);
  try {
    console.error("%s", lines.join("\n"));
    dropped = 0;
  } catch {
    dropped += lines.length;
  }
}
