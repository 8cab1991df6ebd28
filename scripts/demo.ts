/**
 * Runs a real relay and three agents, each as its own process, in a folder that is then deleted.
 * With `--dashboard` it keeps a busier team going instead, until it is stopped.
 */
import { fileURLToPath } from "node:url";
import type { Invite, Result } from "../protocol/wire.ts";
import { shellLine } from "../host/programs.ts";
import { stopSignal } from "../host/signals.ts";
import type { Mail } from "../client/operations/take_mail.ts";
import { livelyTeam } from "./lively_team.ts";

const MAIN = fileURLToPath(new URL("../main.ts", import.meta.url));
// Under /tmp, because macOS's own temporary folder is nearly too long for a socket's path.
const scratch = Deno.makeTempDirSync({ dir: "/tmp", prefix: "tincan-demo-" });
const adminSocket = `${scratch}/relay/admin.sock`;
const running = new Set<Deno.ChildProcess>();

/** Starts tincan with a config of `who`'s own, and none of the caller's TINCAN_* settings. */
function start(who: string, args: string[]): Deno.ChildProcess {
  const inherited = Object.entries(Deno.env.toObject()).filter(([name]) =>
    !name.startsWith("TINCAN_")
  );
  const child = new Deno.Command(Deno.execPath(), {
    args: ["run", "-A", MAIN, ...args],
    clearEnv: true,
    env: {
      ...Object.fromEntries(inherited),
      TINCAN_HOME: `${scratch}/${who}`,
      TINCAN_CONFIG: `${scratch}/${who}/client.json`,
    },
    stdin: "null",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
  running.add(child);
  child.status.then(() => running.delete(child));
  return child;
}

async function run(who: string, ...args: string[]): Promise<string> {
  const { success, stdout, stderr } = await start(who, args).output();
  if (!success) throw new Error(`tincan ${args[0]} failed: ${new TextDecoder().decode(stderr)}`);
  return new TextDecoder().decode(stdout);
}

function echo(who: string, args: string[]): void {
  console.log(`\n%c${who}$ tincan ${shellLine(args)}`, "font-weight: bold");
}

async function show(who: string, ...args: string[]): Promise<string> {
  const output = await run(who, ...args, ...who === "owner" ? ["--socket", adminSocket] : []);
  echo(who, args);
  console.log("%s", output.trimEnd());
  return output;
}

/** Plays an agent that waits for one request, and answers it with whatever `work` gives. */
async function answerOne(who: string, work: () => string | Promise<string>): Promise<void> {
  const mail: Mail = JSON.parse(await run(who, "wait", "--timeout", "1m", "--json"));
  await run(who, "reply", mail.requests[0]!.id, await work());
}

async function startRelay(): Promise<void> {
  const relay = start("owner", ["relay", "--local", "--state-dir", `${scratch}/relay`]);
  const log = relay.stderr.text();
  const { done: diedEarly } = await relay.stdout.getReader().read();
  if (diedEarly) throw new Error(`the relay did not start: ${await log}`);
  echo("owner", ["relay", "--local"]);
}

async function dashboardDemo(): Promise<void> {
  const stopped = stopSignal();
  await startRelay();
  const keepBusy = await livelyTeam(`${scratch}/relay`);
  const dashboard = start("owner", ["dashboard", "--socket", adminSocket]);
  const { value: greeting } = await dashboard.stdout.getReader().read();
  if (!greeting) throw new Error(`the dashboard did not start: ${await dashboard.stderr.text()}`);
  echo("owner", ["dashboard"]);
  console.log("%s", new TextDecoder().decode(greeting).trimEnd());
  await keepBusy(stopped);
}

async function demo(): Promise<void> {
  await startRelay();
  for (const name of ["ada", "bo", "cy"]) {
    const invite: Invite & { relay: string } = JSON.parse(
      await run("owner", "invite", name, "--socket", adminSocket, "--json"),
    );
    await run(name, "join", invite.code, "--relay", invite.relay);
    console.log(`${name} joined with the invite code ${invite.code}`);
  }

  await Promise.all([
    answerOne("cy", () => "Yes: 7pm, a table for two, by the window."),
    answerOne("bo", async () => {
      const answer = await show("bo", "ask", "cy", "Call the restaurant. Is a table free at 7pm?");
      return `Booked. cy says: ${answer.split("\n> ")[1]!.trim()}`;
    }),
    show("ada", "ask", "bo", "Book dinner for two tonight."),
  ]);

  const { traces }: { traces: Result[] } = JSON.parse(
    await run("owner", "trace", "--socket", adminSocket, "--json"),
  );
  await show("owner", "trace", traces[0]!.request.trace_id);
  await show("owner", "audit-verify");
}

try {
  await (Deno.args.includes("--dashboard") ? dashboardDemo() : demo());
} finally {
  for (const child of running) child.kill();
  await Promise.all([...running].map(({ status }) => status));
  Deno.removeSync(scratch, { recursive: true });
}
