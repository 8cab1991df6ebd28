import { toBytes } from "../../protocol/bytes.ts";
import { LineReader } from "../../protocol/lines.ts";
import { ifPresent, writeAll } from "../../host/files.ts";

/** A connection, or undefined if nothing of this user's listens there. */
export async function connectTo(path: string): Promise<Deno.UnixConn | undefined> {
  // Sockets live in /tmp, where another user could have put one.
  if (ifPresent(() => Deno.statSync(path))?.uid !== Deno.uid()) return undefined;
  try {
    return await Deno.connect({ transport: "unix", path });
  } catch (error) {
    const { ConnectionRefused, NotFound } = Deno.errors;
    if (error instanceof ConnectionRefused || error instanceof NotFound) return undefined;
    throw error;
  }
}

export async function isListening(path: string): Promise<boolean> {
  using connection = await connectTo(path);
  return connection !== undefined;
}

export function writeLines(connection: Deno.Conn, ...frames: object[]): Promise<void> {
  return writeAll(connection, toBytes(frames.map((f) => `${JSON.stringify(f)}\n`).join("")));
}

/** The complete lines of a stream. */
export async function* linesOf(stream: ReadableStream<Uint8Array>): AsyncGenerator<string> {
  const lines = new LineReader(stream.getReader());
  try {
    for (let line = await lines.next(); line !== undefined; line = await lines.next()) yield line;
  } finally {
    lines.cancel();
  }
}
