/**
 * HTTP/1.1 over a bare socket, for a command's few calls. The first `fetch` loads Deno's streams,
 * bodies and telemetry, which adds half to the time of an empty script.
 */
import { concatBytes, toBytes, toText } from "../protocol/bytes.ts";
import { KIB } from "../protocol/limits.ts";
import { onAbort } from "./async.ts";
import { writeAll } from "./files.ts";

/** A server may close a connection that has been idle, and a call sent just then would be lost. */
const REUSE_WITHIN_MS = 100;
const LONGEST_LINE = 64 * KIB;
const MOST_HEADERS = 200;
const NEWLINE = 0x0a;

export interface PlainRequest {
  method: string;
  /** Only printable ASCII. */
  headers: Record<string, string>;
  body?: string;
  signal?: AbortSignal | null;
}

export type PlainResponse = Pick<Response, "ok" | "status" | "text" | "body"> & {
  headers: Pick<Headers, "get">;
};

/** The last connection that ended its answer, if it may carry another call. */
let idle: { place: string; socket: Socket; since: number } | undefined;

/** One call to an `http:` URL, or through the Unix socket at `socketPath`. Its body must be read. */
export async function plainFetch(
  url: URL,
  { method, headers, body = "", signal }: PlainRequest,
  socketPath?: string,
): Promise<PlainResponse> {
  signal?.throwIfAborted();
  const place = socketPath ?? url.host;
  const socket = takeIdle(place) ?? await connect(url, socketPath, signal);
  const unwatch = signal && onAbort(signal, () => socket.close());
  const finish = (isReusable: boolean): void => {
    unwatch?.();
    if (!isReusable || idle) socket.close();
    else idle = { place, socket, since: performance.now() };
  };
  const failure = (error: unknown): unknown => {
    finish(false);
    return signal?.aborted ? signal.reason : error;
  };

  try {
    signal?.throwIfAborted();
    const content = toBytes(body);
    const all = {
      Host: url.host,
      ...headers,
      ...method !== "GET" && { "Content-Length": content.length },
    };
    const lines = Object.entries(all).map(([name, value]) => `${name}: ${value}\r\n`).join("");
    const head = `${method} ${url.pathname}${url.search} HTTP/1.1\r\n${lines}\r\n`;
    await writeAll(socket.connection, concatBytes([toBytes(head), content]));
    const { status, fields, staysOpen } = await readHead(socket);
    const parts = async function* (): AsyncGenerator<Uint8Array<ArrayBuffer>> {
      try {
        if (method !== "HEAD" && status !== 204 && status !== 304) yield* readBody(socket, fields);
      } catch (error) {
        throw failure(error);
      }
      finish(staysOpen && socket.isDrained);
    }();
    return responseOf(status, fields, parts, () => socket.close());
  } catch (error) {
    throw failure(error);
  }
}

/** Closes the connection that is kept for the next call. */
export function closeIdle(): void {
  idle?.socket.close();
  idle = undefined;
}

function takeIdle(place: string): Socket | undefined {
  if (idle?.place !== place || performance.now() - idle.since > REUSE_WITHIN_MS) closeIdle();
  const socket = idle?.socket;
  idle = undefined;
  return socket;
}

async function connect(url: URL, path?: string, signal?: AbortSignal | null): Promise<Socket> {
  const [hostname, port] = [url.hostname.replace(/^\[|\]$/g, ""), Number(url.port || 80)];
  try {
    return new Socket(
      await (path
        ? Deno.connect({ transport: "unix", path })
        : Deno.connect({ hostname, port, signal: signal ?? undefined })),
    );
  } catch (cause) {
    // Named as node:http names it, which tells callers that nothing was sent.
    throw signal?.aborted ? signal.reason : new Error("connect failed", { cause });
  }
}

async function readHead(
  socket: Socket,
): Promise<{ status: number; fields: Map<string, string>; staysOpen: boolean }> {
  const [, version, code] = (await socket.line()).match(/^HTTP\/(1\.[01]) (\d{3})\b/) ?? [];
  if (!code) throw new Error("the answer is not HTTP");
  const fields = new Map<string, string>();
  for (let count = 0, line; (line = await socket.line()); count++) {
    const colon = line.indexOf(":");
    if (colon < 1 || count > MOST_HEADERS) throw new Error("the answer is not HTTP");
    fields.set(line.slice(0, colon).toLowerCase(), line.slice(colon + 1).trim());
  }
  // An interim answer is followed by the real one.
  if (code.startsWith("1")) return await readHead(socket);
  const staysOpen = version === "1.1" && !/close/i.test(fields.get("connection") ?? "");
  return { status: Number(code), fields, staysOpen };
}

async function* readBody(
  socket: Socket,
  fields: Map<string, string>,
): AsyncGenerator<Uint8Array<ArrayBuffer>> {
  if (!/chunked/i.test(fields.get("transfer-encoding") ?? "")) {
    return yield* socket.bytes(Number(fields.get("content-length") ?? Infinity));
  }
  for (let size; (size = parseInt(await socket.line(), 16)) !== 0; await socket.line()) {
    yield* socket.bytes(size);
  }
  // Any trailers, up to an empty line.
  while (await socket.line());
}

function responseOf(
  status: number,
  fields: Map<string, string>,
  parts: AsyncGenerator<Uint8Array<ArrayBuffer>>,
  cancel: () => void,
): PlainResponse {
  let stream: Response["body"] | undefined;
  return {
    status,
    ok: status >= 200 && status < 300,
    headers: { get: (name) => fields.get(name.toLowerCase()) ?? null },
    text: async () => toText(concatBytes(await Array.fromAsync(parts))),
    get body() {
      return stream ??= new ReadableStream({
        async pull(controller) {
          const { done, value } = await parts.next();
          if (done) controller.close();
          else controller.enqueue(value);
        },
        cancel,
      });
    },
  };
}

/** A connection, read by lines and by lengths. */
class Socket {
  #unread = new Uint8Array();
  #isOpen = true;

  constructor(readonly connection: Deno.Conn) {}

  /** Whether it is open, with nothing left over. */
  get isDrained(): boolean {
    return this.#isOpen && this.#unread.length === 0;
  }

  async line(): Promise<string> {
    while (!this.#unread.includes(NEWLINE)) {
      if (this.#unread.length > LONGEST_LINE) throw new Error("the answer is not HTTP");
      if (!await this.#readMore()) throw cutShort();
    }
    return toText(this.#take(this.#unread.indexOf(NEWLINE) + 1)).trimEnd();
  }

  /** That many bytes, as they arrive. Infinity reads until the other side closes. */
  async *bytes(count: number): AsyncGenerator<Uint8Array<ArrayBuffer>> {
    if (!(count >= 0)) throw new Error("the answer is not HTTP");
    while (count > 0) {
      if (this.#unread.length === 0 && !await this.#readMore()) {
        if (count === Infinity) return this.close();
        throw cutShort();
      }
      const part = this.#take(count);
      count -= part.length;
      yield part;
    }
  }

  close(): void {
    if (this.#isOpen) this.connection.close();
    this.#isOpen = false;
  }

  #take(most: number): Uint8Array<ArrayBuffer> {
    const taken = this.#unread.subarray(0, most);
    this.#unread = this.#unread.subarray(taken.length);
    return taken;
  }

  async #readMore(): Promise<boolean> {
    const buffer = new Uint8Array(64 * KIB);
    const size = await this.connection.read(buffer);
    if (size !== null) this.#unread = concatBytes([this.#unread, buffer.subarray(0, size)]);
    return size !== null;
  }
}

const cutShort = (): Error => new Error("connection closed before message completed");
