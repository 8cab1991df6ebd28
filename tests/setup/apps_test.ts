import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { hostOf } from "../../client/apps/discover.ts";
import { APPS, appsWith, RUNNABLE_APPS } from "../../client/apps/lookup.ts";
import { SOURCE_NAMES, sourceNamed } from "../../history/sources.ts";
import { account, ROOT } from "../support/processes.ts";

Deno.test("every app's folder is in the registry, and no two apps share a name", () => {
  const folders = readdirSync(`${ROOT}client/apps`, { withFileTypes: true })
    .filter((entry) => entry.isDirectory()).map(({ name }) => name.replaceAll("_", "-"));
  const ids = new Set([...APPS.map(({ id }) => id), ...RUNNABLE_APPS]);
  assert.deepEqual([...ids].sort(), folders.sort());
  const names = APPS.flatMap(({ id, aliases = [] }) => [id, ...aliases]);
  const presets = APPS.flatMap(({ presets = {} }) => Object.keys(presets));
  for (const list of [names, presets]) assert.deepEqual([...new Set(list)], list);
});

Deno.test("an app with no history reader is refused, not read as another", async () => {
  await using user = account();
  for (const name of ["cursor", "constructor"]) {
    assert.throws(() => sourceNamed(name), /cannot read the history of/);
    await user.fails(["history", name], /no session .* is called .*sources: /);
  }
  assert.deepEqual(SOURCE_NAMES.map((name) => sourceNamed(name).label), [
    "ChatGPT",
    "claude.ai",
    "Claude Code",
    "Codex",
    "Gemini CLI",
    "opencode",
  ]);
});

Deno.test("an app with no preset, or no kind, is refused with the choices", async () => {
  await using user = account();
  await user.fails(["listen", "--run", "cursor"], /unknown --run "cursor".*claude, cmux, codex/s);
  await user.fails(["onboard", "--offline", "--kind", "bo=cursor"], /unknown kind "cursor"/);
  await user.fails(["setup", "emacs"], /unknown app "emacs"/);
});

Deno.test("a server in an app with no live sessions is not taken for another app's", async () => {
  await using user = account();
  const script = `
    const { hostOf } = await import(${JSON.stringify(`${ROOT}client/apps/discover.ts`)});
    const names = ["cursor-vscode", "constructor", undefined];
    console.log(JSON.stringify(names.map((name) => hostOf(name, {}))));`;
  const command = [Deno.execPath(), "eval", "--config", `${ROOT}deno.json`, script];
  assert.equal((await user.spawn(command).done).stdout.trim(), "[null,null,null]");
});

Deno.test("an app is known by its client name first, and then by what its calls say", () => {
  const hosts = [["opencode", { threadId: "t" }], ["codex-mcp-client", {}], ["new", {
    threadId: "t",
  }]]
    .map(([name, meta]) => hostOf(name, meta));
  assert.deepEqual(hosts.map(({ app, callerId }) => [app.id, callerId]), [
    ["opencode", undefined],
    ["codex", undefined],
    ["codex", "t"],
  ]);
});

Deno.test("no app takes another's session for its own server's", async () => {
  const stranger = { id: "other", key: "other", pid: -1, cwd: "/nowhere", state: "idle" };
  for (const { sessions } of appsWith("sessions")) {
    const adapter = await sessions.load();
    assert.deepEqual([adapter.caller([stranger], "mine"), adapter.own([stranger], "mine")], [
      undefined,
      undefined,
    ]);
  }
});
