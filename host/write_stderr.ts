let dropped = 0;

/**
 * Writes one line to stderr. A log on a full disk must not stop the work, so a line that does not
 * fit is dropped, and `lineAfter` is told how many were when the next one is written.
 */
export function writeStderr(lineAfter: (dropped: number) => string): void {
  const line = lineAfter(dropped);
  try {
    console.error("%s", line);
    dropped = 0;
  } catch {
    dropped++;
  }
}
