/** What the apps that run in their own headless form share: JSON events, and signs of trouble. */
import { SECOND } from "../../protocol/duration.ts";
import { sleep, systemClock } from "../../host/async.ts";
import { jsonIn } from "../http/failures.ts";
import type { Access, AppProcess } from "./run_support.ts";
import { linesOf } from "./sockets.ts";

/** The JSON objects that an app prints, until it has exited. Any other line is given as text. */
export async function* eventsOf<Event>(app: AppProcess): AsyncGenerator<Event | string> {
  // A killed app's pipe stays open if one of its children inherited it.
  const done = new AbortController();
  const output = new TransformStream<Uint8Array, Uint8Array<ArrayBuffer>>();
  app.exitCode.then(() => sleep(systemClock, 2 * SECOND, done.signal)).then(() => done.abort());
  const end = (): Promise<void> => output.writable.close();
  app.stdout.pipeTo(output.writable, { signal: done.signal, preventAbort: true })
    .catch(end).catch(() => {/* The reader has left. */});
  try {
    for await (const line of linesOf(output.readable)) {
      if (line.trim()) yield jsonIn<Event>(line) ?? line;
    }
  } finally {
    done.abort();
  }
}

/** An app's error, and what to tell the team about it. */
export type KnownError = [pattern: RegExp, problem: string];

export function problemIn(errors: string, known: KnownError[]): string | undefined {
  return known.find(([pattern]) => pattern.test(errors))?.[1];
}

export const lacksTools = (label: string): string =>
  `${label} could not start tincan's tools. Run \`tincan doctor\` on its machine`;

/** Whether a command's output shows that a sandbox stopped it, on Linux or on macOS. */
export function showsRefusal(output: string, access: Access): boolean {
  return /: (read-only file system|operation not permitted)/i.test(output) ||
    access !== "commit" && /could not resolve host|remote unpack failed/i.test(output);
}
