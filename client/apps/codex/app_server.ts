/** JSON-RPC with Codex: through its daemon if one runs, or else a short-lived server of our own. */
import { toBytes } from "../../../protocol/bytes.ts";
import { explain, TincanError } from "../../../protocol/errors.ts";
import { deadline } from "../../../host/async.ts";
import { VERSION } from "../../../host/build.ts";
import { ifPresent } from "../../../host/files.ts";
import { join } from "../../../host/pathname.ts";
import { findProgram } from "../../../host/programs.ts";
import { isListening, linesOf } from "../sockets.ts";
import { jsonIn } from "../../http/failures.ts";

export interface AppServer extends AsyncDisposable {
  /** Rejects with the code `codex_refused` if Codex answers with an error. */
  call<T>(method: string, params: object): Promise<T>;
}

interface Transport {
  send(text: string): Promise<void>;
  /** Settles when nothing more will be received. */
  ended: Promise<unknown>;
  close(): void | Promise<void>;
}

interface Answer {
  id?: number;
  method?: string;
  result?: unknown;
  error?: { message: string };
}

export async function openAppServer(codexHome: string): Promise<AppServer> {
  const waiting = new Map<number | undefined, (answer: Answer) => void>();
  const receive = (text: string): void => {
    const answer = jsonIn<Answer>(text);
    if (answer && !answer.method) waiting.get(answer.id)?.(answer);
  };
  const control = join(codexHome, "app-server-control", "app-server-control.sock");
  // The link's own path can be too long for a socket address.
  const socket = ifPresent(() => Deno.realPathSync(control));
  const transport = socket && await isListening(socket)
    ? daemonTransport(socket, receive)
    : childTransport(codexHome, receive);

  async function call<T>(method: string, params: object): Promise<T> {
    const id = waiting.size + 1;
    const answered = new Promise<Answer>((resolve) => waiting.set(id, resolve));
    const exchange = transport.send(JSON.stringify({ id, method, params })).then(() => answered);
    const hungUp = transport.ended.then(() => Promise.reject(new Error("it hung up")));
    const { result, error } = await deadline(
      "Codex",
      Promise.race([exchange, hungUp]).catch((cause) => {
        const hint = "check that `codex app-server` starts";
        throw new TincanError(`lost Codex's app server: ${explain(cause)}`, { hint, cause });
      }),
    );
    if (error) throw new TincanError(`Codex said: ${error.message}`, { code: "codex_refused" });
    return result as T;
  }

  await using cleanup = new AsyncDisposableStack();
  cleanup.defer(transport.close);
  // The queue's methods are offered only to clients that ask for the experimental API.
  const capabilities = { experimentalApi: true };
  await call("initialize", { clientInfo: { name: "tincan", version: VERSION }, capabilities });
  await transport.send(JSON.stringify({ method: "initialized" }));
  const opened = cleanup.move();
  return { call, [Symbol.asyncDispose]: () => opened.disposeAsync() };
}

function daemonTransport(path: string, receive: (text: string) => void): Transport {
  const client = Deno.createHttpClient({ proxy: { transport: "unix", path } });
  const socket = new WebSocket("ws://localhost/", { client });
  socket.addEventListener("message", ({ data }) => receive(data));
  const opened = new Promise((resolve) => socket.addEventListener("open", resolve));
  return {
    send: (text) => opened.then(() => socket.send(text)),
    ended: new Promise((resolve) => socket.addEventListener("close", resolve)),
    close() {
      socket.close();
      client.close();
    },
  };
}

function childTransport(codexHome: string, receive: (text: string) => void): Transport {
  const codex = findProgram("codex");
  if (!codex) {
    throw new TincanError("codex is not on PATH", { hint: "add its folder to this app's PATH" });
  }
  // Detached, so that npm's launcher and the program behind it can be ended as one group.
  const child = new Deno.Command(codex, {
    args: ["app-server", "--listen", "stdio://"],
    env: { CODEX_HOME: codexHome },
    stdin: "piped",
    stdout: "piped",
    stderr: "null",
    detached: true,
  }).spawn();
  const stdin = child.stdin.getWriter();
  const ended = (async () => {
    for await (const line of linesOf(child.stdout)) receive(line);
  })();
  return {
    send: (text) => stdin.write(toBytes(`${text}\n`)),
    ended,
    async close() {
      ifPresent(() => Deno.kill(-child.pid, "SIGTERM"));
      // Neither failure matters now: the pipe may be broken, or the child slow to exit.
      await Promise.allSettled([stdin.close(), deadline("Codex", child.status)]);
    },
  };
}
