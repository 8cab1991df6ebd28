/** Stand-ins for the three apps, in an account whose discovery reaches only its own folders. */
import { createHash } from "node:crypto";
import { fileURLToPath } from "node:url";
import { shellLine } from "../../../host/programs.ts";
import { linesOf, writeLines } from "../../../client/apps/sockets.ts";
import { connectMcp } from "../../support/mcp_client.ts";
import { account } from "../../support/processes.ts";
import { writeFile } from "../../support/scratch.ts";

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));

export function machine(user = account()) {
  const { home } = user;
  user.env.XDG_RUNTIME_DIR = `${home}/run`;
  Deno.mkdirSync(`${home}/run/cc-socks`, { recursive: true });
  const cleanup = new AsyncDisposableStack();
  cleanup.use(user);
  const threads = {};

  /** `status` is what it reports for each message; by default it starts a turn and says nothing. */
  function claude(name, { configDir = `${home}/.claude`, status, ...fields } = {}) {
    // Not /bin/sleep: macOS hides the environment of its own programs.
    const idle = [Deno.execPath(), "eval", "--no-config", "setTimeout(() => {}, 600_000)"];
    const { pid } = user.spawn(idle, { env: { CLAUDE_CONFIG_DIR: configDir } }).child;
    const socket = `${home}/run/cc-socks/${pid}.sock`;
    const id = crypto.randomUUID();
    const stem = `${configDir}/sessions/${pid}`;
    const keyFile = `${stem}.${createHash("sha256").update(socket).digest("hex")}.key`;
    const record = { pid, sessionId: id, name, cwd: `/src/${name}`, status: "idle", ...fields };
    let turns = 0;
    const register = () =>
      writeFile(`${stem}.json`, {
        ...record,
        messagingSocketPath: socket,
        statusUpdatedAt: turns++,
      });
    const giveKey = () =>
      writeFile(keyFile, { peerToken: `secret-${pid}`, procStart: "1", pidDomain: "d" });
    register();
    giveKey();

    const frames = [];
    async function report(status) {
      const { from, msg_id } = frames.at(-1);
      using back = await Deno.connect({ transport: "unix", path: from.replace("uds:", "") });
      await writeLines(back, {
        type: "control",
        action: "peer_message_status",
        status,
        orig_msg_id: msg_id,
      });
    }
    const listener = Deno.listen({ transport: "unix", path: socket });
    const serving = (async () => {
      for await (const connection of listener) {
        for await (const line of linesOf(connection.readable)) {
          frames.push(JSON.parse(line));
          if (frames.at(-1).type === "user") await (status ? report(status) : register());
        }
      }
    })();
    let closing;
    const kill = () => closing ??= (listener.close(), serving);
    cleanup.defer(kill);
    const texts = () => frames.flatMap(({ message }) => message?.content ?? []);
    const env = { CLAUDE_CODE_MESSAGING_SOCKET: socket, CLAUDE_CONFIG_DIR: configDir };
    function update(changes) {
      Object.assign(record, changes);
      register();
    }
    return { id, pid, env, frames, texts, update, keyFile, giveKey, report, kill };
  }

  /** With no name it is a thread before its first turn. */
  function codex(name, fields = {}) {
    const id = crypto.randomUUID();
    const usual = { name, cwd: home, source: "cli", status: { type: "notLoaded" } };
    if (name) threads[id] = { ...usual, ...fields };
    writeFile(`${home}/.codex/threads.json`, threads);
    writeFile(`${home}/.codex/thread-writer-locks/${id}.lock`, "");
    const lock = cleanup.use(Deno.openSync(`${home}/.codex/thread-writer-locks/${id}.lock`));
    lock.lockSync(true);
    Deno.writeTextFileSync(`${home}/.codex/calls.jsonl`, "", { append: true });
    const server = [Deno.execPath(), "run", "-A", "--no-config", pathOf("fake_codex.ts")];
    user.putOnPath(["codex"], `exec ${shellLine(server)}`);
    const calls = () =>
      Deno.readTextFileSync(`${home}/.codex/calls.jsonl`).split("\n").filter(Boolean)
        .map((line) => JSON.parse(line)).filter(({ params }) => params.threadId === id);
    function update(changes) {
      Object.assign(threads[id], changes);
      writeFile(`${home}/.codex/threads.draft`, threads);
      Deno.renameSync(`${home}/.codex/threads.draft`, `${home}/.codex/threads.json`);
    }
    return { id, calls, update, kill: () => lock.unlockSync() };
  }

  /** Our real plugin, in a process that plays opencode. A prompt that says FAIL is refused. */
  async function opencode(slug) {
    const host = `
      const { AgentTincan } = await import(${
      JSON.stringify(pathOf("../../../client/apps/opencode/plugin.ts"))
    });
      const hooks = await AgentTincan({ client: { session: {
        get: ({ path }) => ({ data: { id: path.id, slug: "${slug}", directory: "/src/${slug}" } }),
        messages: () => ({ data: [{ info: { role: "user", agent: "plan" } }] }),
        promptAsync({ body }) {
          if (body.parts[0].text.includes("FAIL")) return { response: { status: 500 } };
          console.log(JSON.stringify(body));
          return { response: { status: 204 } };
        },
      } } });
      const emit = (type, properties) => hooks.event({ event: { type, properties } });
      await emit("session.status", { sessionID: "ses_abc", status: { type: "busy" } });
      await emit("session.created", { info: { id: "ses_def", slug: "helper", parentID: "ses_abc" } });
      console.error("ready");
      setTimeout(() => {}, 600_000);`;
    const process = user.spawn([Deno.execPath(), "eval", "--no-config", host]);
    await process.says(/ready/);
    return process;
  }

  /** `tincan mcp`, as started by the app of that name. */
  async function server(appName, env = {}, flags = ["--peers"]) {
    const app = cleanup.use(
      await connectMcp({ ...user, env: { ...user.env, ...env } }, flags, appName),
    );
    const json = async (tool, args = {}) => JSON.parse(await app.text(tool, args));
    const send = (peer, message, more) => json("send_peer", { peer, message, ...more });
    return { ...app, json, send };
  }

  return {
    ...user,
    claude,
    codex,
    opencode,
    server,
    [Symbol.asyncDispose]: () => cleanup.disposeAsync(),
  };
}
