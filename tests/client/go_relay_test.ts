import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { executableName } from "../../protocol/releases.ts";
import { PLATFORM } from "../../host/build.ts";
import { account } from "../support/processes.ts";
import { eventually, writeFile } from "../support/scratch.ts";

/** An account that has joined a stand-in for a Go relay, which has no mail and a newer build. */
function onGoRelay() {
  const user = account();
  const polls = [];
  const answers = {
    "/v1/capabilities": { attachments: true, groups: true, idempotency_key: true },
    "/v1/whoami": { name: "ada", kind: "", relay_key: "ab", relay_urls: null },
    "/v1/dist": { version: "9.0.0", files: [{ name: executableName(PLATFORM), sha256: "ab" }] },
    "/v1/agents": {
      agents: [{ name: "ada", online: true, wake: "none" }, {
        name: "bo",
        online: false,
        wake: "none",
        good_at: "bookings",
        queued: 2,
        oldest_queued_at: new Date(Date.now() - 3 * 3600_000).toISOString(),
      }],
    },
  };
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, ({ url }) => {
    const { pathname, searchParams } = new URL(url);
    if (answers[pathname]) return Response.json(answers[pathname]);
    if (pathname !== "/v1/poll") return new Response("404 page not found\n", { status: 404 });
    polls.push(url);
    const empty = searchParams.has("peek") ? { waiting: 0, queued: 0 } : { requests: [] };
    return Response.json({ ...empty, upgrade_available: "9.0.0" });
  });
  const relay = `http://127.0.0.1:${server.addr.port}`;
  writeFile(`${user.configDir}/client.json`, { relay, agent: "ada" });
  const close = () => user[Symbol.asyncDispose]().then(() => server.shutdown());
  return { ...user, polls, [Symbol.asyncDispose]: close };
}

Deno.test("a Go relay's empty answer starts no run, and is not asked for in a tight loop", async () => {
  await using user = onGoRelay();
  await user.fails(["wait", "--timeout", "2s"], /no mail came/);
  assert.ok(user.polls.length <= 4, user.polls.join("\n"));
  user.start(["listen", "--exec", "touch ran"]);
  await eventually(() => user.polls.filter((url) => url.includes("peek")).length >= 4);
  assert.equal(existsSync(`${user.home}/ran`), false);
});

Deno.test("a Go relay's roster is read, and its build is no upgrade", async () => {
  await using user = onGoRelay();
  const roster = await user.ok(["agents"]);
  for (const part of [/bookings/, /2 waiting, oldest sent 3h/]) assert.match(roster, part);
  for (const flag of ["--check", "--force"]) await user.fails(["upgrade", flag], /the Go program/);
});
