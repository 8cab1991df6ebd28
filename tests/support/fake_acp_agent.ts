/**
 * An ACP agent that follows a script: `fakeAcpAgent(dir, script)` gives its command.
 *
 * `script.turns` is a list of `{ when, steps }`. A prompt gets the first whose `when` (a regular
 * expression, or nothing) matches it. `$1` in a step stands for that match's first group, and
 * `$PID` for the agent's process id. Steps:
 *
 *   { say: TEXT }                   { call: TOOL, args }   calls one of tincan's tools
 *   { write: PATH, text }           { shell: COMMAND }     both ask first, unless `unasked`
 *   { ask: TOOL_CALL, options }     { update: UPDATE }     as they are
 *   { crash: CODE, stderr }         { error: CODE, message }
 *   { hang: true }                  until it is cancelled; with "deaf", for ever
 *   { waitFor: PATH }               until that file is there
 *
 * The script may also have `resumes` ("load" by default, "resume" or false), `modes`,
 * `configOptions`, `signedOut` and `dropsServers`. It is read anew by each process.
 */
import * as acp from "@agentclientprotocol/sdk";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

function eventsIn(dir) {
  const file = join(dir, "events.jsonl");
  const lines = existsSync(file) ? Deno.readTextFileSync(file).split("\n").slice(0, -1) : [];
  return lines.map((line) => JSON.parse(line));
}

/** Gives a function that lists the events since its last call. */
function follow(dir) {
  const file = join(dir, "events.jsonl");
  let size = 0;
  let seen = 0;
  return () => {
    const before = size;
    size = existsSync(file) ? Deno.statSync(file).size : 0;
    const events = size > before ? eventsIn(dir).slice(seen) : [];
    seen += events.length;
    return events;
  };
}

/** `events(type)` lists what it saw: start, new, load, resume, mode, prompt, permission, call, shell, cancel. */
export function fakeAcpAgent(dir, script) {
  Deno.mkdirSync(dir, { recursive: true });
  const rewrite = (script) =>
    Deno.writeTextFileSync(join(dir, "script.json"), JSON.stringify(script));
  rewrite(script);
  const config = fileURLToPath(new URL("../../deno.json", import.meta.url));
  return {
    command: [Deno.execPath(), "run", "-A", "--config", config, import.meta.filename, dir],
    events: (type) => eventsIn(dir).filter((event) => !type || event.type === type),
    newEvents: follow(dir),
    rewrite,
  };
}

const OPTIONS = ["allow_always", "reject_once", "allow_once"]
  .map((kind, index) => ({ kind, name: kind, optionId: `option-${index}` }));

function serve(dir) {
  const script = JSON.parse(Deno.readTextFileSync(join(dir, "script.json")));
  const { resumes = "load", modes, configOptions } = script;
  const { agent: AGENT, client: CLIENT } = acp.methods;
  const record = (type, fields) => {
    const line = JSON.stringify({ type, pid: Deno.pid, ...fields });
    Deno.writeTextFileSync(join(dir, "events.jsonl"), `${line}\n`, { append: true });
  };
  let tools, cwd, cancelled;

  async function open(type, params) {
    if (script.signedOut) throw acp.RequestError.authRequired();
    const isKnown = eventsIn(dir).some(({ sessionId }) => sessionId === params.sessionId);
    if (type !== "new" && !isKnown) throw acp.RequestError.resourceNotFound(params.sessionId);
    record(type, params);
    cwd = params.cwd;
    if (!script.dropsServers) {
      const [{ command, args, env }] = params.mcpServers;
      const given = Object.fromEntries(env.map(({ name, value }) => [name, value]));
      tools = new Client({ name: "fake-acp-agent", version: "1" });
      await tools.connect(
        new StdioClientTransport({ command, args, cwd, env: { ...Deno.env.toObject(), ...given } }),
      );
      await tools.listTools();
    }
    return { sessionId: params.sessionId, modes, configOptions };
  }

  async function take(step, client, sessionId) {
    const update = (update) => client.notify(CLIENT.session.update, { sessionId, update });
    const toolCallId = crypto.randomUUID();
    const mayUse = async (call) => {
      const toolCall = { toolCallId, title: "A tool", ...call };
      if (step.unasked) {
        await update({ sessionUpdate: "tool_call", status: "in_progress", ...toolCall });
        return true;
      }
      const { options = OPTIONS } = step;
      const { outcome } = await client.request(CLIENT.session.requestPermission, {
        sessionId,
        toolCall,
        options,
      });
      const chosen = options.find(({ optionId }) => optionId === outcome.optionId)?.kind;
      record("permission", { toolCall, chosen: chosen ?? outcome.outcome });
      return chosen?.startsWith("allow");
    };

    if (step.say) {
      await update({
        sessionUpdate: "agent_message_chunk",
        content: { type: "text", text: step.say },
      });
    } else if (step.update) await update(step.update);
    else if (step.ask) await mayUse(step.ask);
    else if (step.call) {
      if (!await mayUse({ kind: "other", title: `mcp__agent-tincan__${step.call}` })) return;
      const { content, isError } = await tools.callTool({
        name: step.call,
        arguments: step.args ?? {},
      });
      record("call", { tool: step.call, text: content[0].text, isError });
    } else if (step.write) {
      const path = resolve(cwd, step.write);
      if (await mayUse({ kind: "edit", locations: [{ path }] })) {
        Deno.writeTextFileSync(path, step.text ?? "");
      }
    } else if (step.shell) {
      if (!await mayUse({ kind: "execute", rawInput: { command: step.shell } })) return;
      const ran = await new Deno.Command("sh", { args: ["-c", step.shell], cwd }).output();
      const output = [ran.stdout, ran.stderr].map((bytes) => new TextDecoder().decode(bytes)).join(
        "",
      );
      record("shell", { command: step.shell, code: ran.code, output });
    } else if (step.crash !== undefined) {
      console.error(step.stderr ?? "");
      Deno.exit(step.crash);
    } else if (step.error) throw new acp.RequestError(step.error, step.message ?? "It failed");
    else if (step.hang === "deaf") await new Promise(() => setInterval(() => {}, 1000));
    else if (step.hang || step.waitFor) {
      while (!cancelled && !(step.waitFor && existsSync(step.waitFor))) {
        await new Promise((resume) => setTimeout(resume, 25));
      }
    } else throw new Error(`unknown step: ${JSON.stringify(step)}`);
  }

  record("start", { cwd: Deno.cwd(), env: Deno.env.toObject() });
  return acp.agent({ name: "fake" })
    .onRequest(AGENT.initialize, () => ({
      protocolVersion: acp.PROTOCOL_VERSION,
      agentCapabilities: {
        loadSession: resumes === "load",
        sessionCapabilities: resumes === "resume" ? { resume: {} } : {},
      },
    }))
    .onRequest(
      AGENT.session.new,
      ({ params }) => open("new", { ...params, sessionId: crypto.randomUUID() }),
    )
    .onRequest(AGENT.session.resume, ({ params }) => open("resume", params))
    .onRequest(AGENT.session.load, async ({ params, client }) => {
      const session = await open("load", params);
      await take({ say: "Replayed words." }, client, params.sessionId);
      await take({ ask: { kind: "read" }, unasked: true }, client, params.sessionId);
      return session;
    })
    .onRequest(AGENT.session.setMode, ({ params }) => record("mode", { mode: params.modeId }) ?? {})
    .onRequest(AGENT.session.setConfigOption, ({ params }) => {
      record("mode", { mode: params.value });
      return { configOptions };
    })
    .onNotification(AGENT.session.cancel, () => {
      record("cancel");
      cancelled = true;
    })
    .onRequest(
      AGENT.session.prompt,
      async ({ params: { sessionId, prompt: [{ text }] }, client }) => {
        cancelled = false;
        record("prompt", { sessionId, text });
        const { when = "", steps = [] } = script.turns?.find(({ when = "" }) => text.match(when)) ??
          {};
        const groups = text.match(when);
        const fill = (_, value) =>
          typeof value === "string"
            ? value.replace(/\$(\d)/g, (all, n) => groups[n] ?? all).replaceAll("$PID", Deno.pid)
            : value;
        for (const step of JSON.parse(JSON.stringify(steps), fill)) {
          if (!cancelled) await take(step, client, sessionId);
        }
        return { stopReason: cancelled ? "cancelled" : "end_turn" };
      },
    )
    .connect(acp.ndJsonStream(Deno.stdout.writable, Deno.stdin.readable))
    .closed.then(() => tools?.close());
}

if (import.meta.main) await serve(Deno.args[0]);
