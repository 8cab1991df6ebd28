/** `hcom_commands.ts DIR`, in namespaces of its own: prints how long hcom's and DIR/tincan's commands take. */
import assert from "node:assert/strict";
import { toolPath } from "../real/support/tools.ts";
import { accountOnDisk, body, medianSteps, stepEmptyScript, succeed } from "./measuring.ts";
import { stepRoundTrip } from "./room.ts";

const [dir] = Deno.args;
const [hcom, tincan] = [toolPath("hcom"), `${dir}/tincan`];

await using cleanup = new AsyncDisposableStack();
const user = accountOnDisk(cleanup, dir);
const run = (...command) => succeed(user, command);
const send = (from, to) => run(hcom, "send", `@${to}`, "--name", from, "--", body());
const listen = (name) => user.spawn([hcom, "listen", "60", "--name", name]);
const hears = async (listener) => assert.match((await listener.done).stdout, /new message/);

for (const name of ["orch", "worker"]) await run(hcom, "start", "--as", name);
const times = await medianSteps(15, async (step) => {
  await stepEmptyScript(user, step);
  await step("hcom list", () => run(hcom, "list"));
  await step("hcom send", () => send("orch", "worker"));
  await hears(listen("worker"));
  const parked = listen("worker");
  await parked.says(/Listening/);
  await step("hcom round trip", () =>
    Promise.all([
      send("orch", "worker").then(() => hears(listen("orch"))),
      hears(parked).then(() => send("worker", "orch")),
    ]));

  await stepRoundTrip(user, tincan, step, "tincan round trip");
  await step("tincan who", () => run(tincan, "who"));
  await step(
    "tincan send",
    () => run(tincan, "send", "--to", "codex", "--from", "orch", "--body", body()),
  );
  await run(tincan, "recv", "--as", "codex");
});
console.log(JSON.stringify(times));
