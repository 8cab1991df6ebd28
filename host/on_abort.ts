const waiting = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Calls `fire` when the signal aborts, unless the returned function is called first. Adding or
 * removing an event listener scans all the others, which tells when thousands share one signal.
 */
export function onAbort(signal: AbortSignal, fire: () => void): () => void {
  const fires = waiting.getOrInsertComputed(signal, () => {
    signal.addEventListener("abort", () => fires.forEach((fire) => fire()));
    return new Set();
  });
  fires.add(fire);
  return () => fires.delete(fire);
}
