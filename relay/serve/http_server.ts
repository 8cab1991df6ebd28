/**
 * Serves HTTP within the limits of `Connections`. `Deno.serve` can neither count nor close a
 * connection, and ends the process if an accept fails, so the accepting is done here.
 */
import { timingSafeEqual } from "node:crypto";
import { toBytes } from "../../protocol/bytes.ts";
import { explain, TincanError } from "../../protocol/errors.ts";
import { MAX_SMALL_HTTP_BODY_BYTES } from "../../protocol/limits.ts";
import { sleep, systemClock } from "../../host/async.ts";
import type { Log } from "../../host/log.ts";
import type { CallLimits } from "../caller.ts";
import { refusalPage } from "./browser_guard.ts";
import { errorResponse } from "../routes/error_response.ts";
import {
  BODY_SECONDS,
  capsFor,
  type Connection,
  Connections,
  descriptorLimit,
  IDLE_SECONDS,
  STRANGER_SECONDS,
} from "./connections.ts";

const ACCEPT_RETRY_MS = 100;
/** How an accept fails when the caller has already gone. The next one may succeed at once. */
const CALLER_LEFT = [
  Deno.errors.NotConnected,
  Deno.errors.ConnectionAborted,
  Deno.errors.ConnectionReset,
];

type HttpHandler<Addr extends Deno.Addr> = (
  request: Request,
  info: Deno.ServeHandlerInfo<Addr>,
  limits: CallLimits,
) => Response | Promise<Response>;

export interface HttpServer<Addr extends Deno.Addr = Deno.Addr> {
  addr: Addr;
  /** Stops accepting, and resolves when the calls in progress have finished. */
  shutdown(): Promise<void>;
}
export type TcpServer = HttpServer<Deno.NetAddr>;

interface ServerOptions {
  log: Log;
  /** By default those of the whole process, whose descriptors all listeners share. */
  connections?: Connections;
}

let processConnections: Connections | undefined;

function connectionsOfProcess(log: Log): Connections {
  processConnections ??= new Connections(capsFor(descriptorLimit()), systemClock, log);
  return processConnections;
}

export function serveTcp(
  { hostname, port, ...options }: ServerOptions & { hostname: string; port: number },
  handler: HttpHandler<Deno.NetAddr>,
): TcpServer {
  let listener: Deno.TcpListener;
  try {
    listener = Deno.listen({ hostname, port });
  } catch (cause) {
    const hint = cause instanceof Deno.errors.AddrNotAvailable
      ? "no network interface has that address"
      : "choose another port";
    throw new TincanError(`cannot listen on ${hostname} port ${port}: ${explain(cause)}`, {
      hint,
      cause,
    });
  }
  return serve(listener, options, handler);
}

export function serveUnix(
  { path, ...options }: ServerOptions & { path: string },
  handler: HttpHandler<Deno.UnixAddr>,
): HttpServer<Deno.UnixAddr> {
  return serve(Deno.listen({ transport: "unix", path }), options, handler);
}

function serve<Addr extends Deno.Addr>(
  listener: Deno.Listener<Deno.Conn, Addr>,
  { log, connections: given }: ServerOptions,
  handler: HttpHandler<Addr>,
): HttpServer<Addr> {
  const serveConnection = denoConnectionServer();
  const connections = given ?? connectionsOfProcess(log);
  const servers = new Set<Deno.HttpServer>();
  let isOpen = true;

  function start(socket: Deno.Conn): void {
    const abort = new AbortController();
    const closed = Promise.withResolvers<void>();
    const connection = connections.add(sourceOf(listener.addr, socket), () => {
      abort.abort();
      return closed.promise;
    });
    try {
      if (listener.addr.transport === "tcp") (socket as Deno.TcpConn).setNoDelay();
      const limited = withLimits(handler, connection, connections, log);
      const onError = (error: unknown): Response => errorResponse(error, log);
      const server = serveConnection(socket, abort.signal, limited, onError, () => {});
      servers.add(server);
      const forget = (): void => {
        servers.delete(server);
        connections.remove(connection);
        closed.resolve();
      };
      // It rejects if the caller resets the connection or does not speak HTTP, which is no fault here.
      server.finished.then(forget, forget);
    } catch (error) {
      connections.remove(connection);
      socket[Symbol.dispose]();
      throw error;
    }
  }

  async function acceptAll(): Promise<void> {
    while (isOpen) {
      let socket: Deno.Conn | undefined;
      try {
        socket = await listener.accept();
        start(socket);
      } catch (error) {
        if (!isOpen) return;
        if (CALLER_LEFT.some((kind) => error instanceof kind)) continue;
        connections.warn("accept_failed", { error: explain(error) });
        // With no descriptor to spare, the next accept would fail at once too.
        if (!socket) await sleep(systemClock, ACCEPT_RETRY_MS);
      }
      await connections.makeRoom();
    }
  }

  acceptAll();
  return {
    addr: listener.addr,
    async shutdown() {
      if (isOpen) listener.close();
      isOpen = false;
      await Promise.allSettled([...servers].map((server) => server.shutdown()));
    },
  };
}

function sourceOf(listening: Deno.Addr, { remoteAddr }: Deno.Conn): string {
  if ("path" in listening) return listening.path;
  return `${(remoteAddr as Deno.NetAddr).hostname} to port ${(listening as Deno.NetAddr).port}`;
}

/** Sets the connection's time limit at each step of a call. */
function withLimits<Addr extends Deno.Addr>(
  handler: HttpHandler<Addr>,
  connection: Connection,
  connections: Connections,
  log: Log,
): Deno.ServeHandler<Addr> {
  let callsInProgress = 0;
  let isFirstCall = true;
  return async (request, info) => {
    // HTTP/2 would let a stranger stall hundreds of calls on one connection.
    if (callsInProgress > 0 && connection.member === undefined) connection.close();
    callsInProgress++;
    connection.secondsLeft = STRANGER_SECONDS;
    // Only once, or a stranger could keep its place by calling without pause.
    if (isFirstCall) connection.isWaitingForUs = () => !request.bodyUsed;
    isFirstCall = false;
    let isMember = false;
    const limits: CallLimits = {
      recognise(name) {
        isMember = true;
        // A GET has no body to wait for, and may be a long poll.
        connection.secondsLeft = request.method === "GET" ? Infinity : BODY_SECONDS;
        connections.markMember(connection, name);
      },
      readInTurn: (read) =>
        mayBeLarge(request) ? connections.readLargeBody(connection, read) : read(),
      keepOpen() {
        connection.secondsLeft = IDLE_SECONDS;
      },
      allowUpload() {
        connection.secondsLeft = Infinity;
        connections.fileOpened(connection);
      },
    };
    let response: Response;
    try {
      response = await handler(request, info, limits);
    } catch (error) {
      response = await refusalPage(error, request) ?? errorResponse(error, log);
    }
    callsInProgress--;
    connection.isWaitingForUs = undefined;
    connections.fileClosed(connection);
    connection.secondsLeft = isMember ? IDLE_SECONDS : STRANGER_SECONDS;
    if (!isMember) connections.markStranger(connection);
    // Only a file's response states its length; Deno adds it to the others.
    const isFile = isMember && response.headers.has("Content-Length") && response.body;
    return isFile ? asDownload(response, connection, connections) : response;
  };
}

function mayBeLarge({ headers }: Request): boolean {
  const length = headers.get("Content-Length");
  return length === null || Number(length) > MAX_SMALL_HTTP_BODY_BYTES;
}

/** A download may take any time, as long as its caller keeps reading. */
function asDownload(
  response: Response,
  connection: Connection,
  connections: Connections,
): Response {
  connections.fileOpened(connection);
  const watch = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, stream) {
      connection.secondsLeft = IDLE_SECONDS;
      stream.enqueue(chunk);
    },
    flush: () => connections.fileClosed(connection),
  });
  return new Response(response.body!.pipeThrough(watch), response);
}

type ServeConnection = <Addr extends Deno.Addr>(
  socket: Deno.Conn,
  close: AbortSignal,
  handler: Deno.ServeHandler<Addr>,
  onError: (error: unknown) => Response,
  onListen: () => void,
) => Deno.HttpServer;

/**
 * The server behind `Deno.serve`, for one connection. It is not a public API, but the public ones
 * will not do: `Deno.serveHttp` never says that a poll's caller has left, and `node:http` takes
 * over twice the CPU time for a call.
 */
function denoConnectionServer(): ServeConnection {
  const internals = Reflect.get(Deno, Reflect.get(Deno, "internal"));
  if (internals?.serveHttpOnConnection) return internals.serveHttpOnConnection;
  throw new TincanError(`tincan cannot serve on Deno ${Deno.version.deno}`, {
    hint: "use a released tincan executable, or the version of Deno that its README names",
  });
}

/**
 * The request as it was before tailscaled's proxy put `prefix` in front of its path, or undefined
 * if it lacks the prefix and so did not come that way.
 */
export function withoutPrefix(request: Request, prefix: string): Request | undefined {
  const { origin, pathname, search } = new URL(request.url);
  const given = toBytes(pathname.slice(0, prefix.length).padEnd(prefix.length));
  if (!timingSafeEqual(given, toBytes(prefix))) return undefined;
  const { method, headers, body, signal } = request;
  const path = pathname.slice(prefix.length).replace(/^\/*/, "/");
  return new Request(origin + path + search, { method, headers, body, signal });
}
