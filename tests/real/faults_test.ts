/** What only the kernel can show: the order of system calls, and a disk that is really full. */
import "./support/isolated.ts";
import assert from "node:assert/strict";
import { account, TINCAN } from "../support/processes.ts";

const STRACE = "strace -f -qq -y -s 8192 --seccomp-bpf -e signal=none".split(" ");
const WATCHED = "trace=pwrite64,write,writev,sendto,sendmsg,fsync,fdatasync";

const traced = (file, args) => [...STRACE, "-e", WATCHED, "-o", file, ...TINCAN, ...args];

/** Whether `text` reached the log and was synced, both before the first call that `tells` of it. */
function isSyncedFirst(file, text, tells) {
  const calls = Deno.readTextFileSync(file).split("\n");
  const written = calls.findIndex((call) =>
    /pwrite64\(\d+<.*-wal>/.test(call) && call.includes(text)
  );
  const told = calls.findIndex(tells);
  assert.ok(written >= 0 && told >= 0, `${text}: written at ${written}, told at ${told}`);
  const thread = calls[written].split(" ")[0];
  const between = calls.slice(written, told).filter((call) => call.startsWith(`${thread} `));
  const last = between.findLastIndex((call) => /^\d+ +\w+\(\d+<[^>]*-wal>/.test(call));
  // strace splits a call over two lines when another thread makes one meanwhile.
  const ending = between[last].includes("<unfinished") ? between[last + 1] : between[last];
  return /^\d+ +f(data)?sync\(/.test(between[last]) && /= 0$/.test(ending);
}

const onSocket = (text) => (call) => /\(\d+<(socket|UNIX)/.test(call) && call.includes(text);

/** Raw calls, so that no retry hides a refusal. */
function callerOn(stateDir) {
  const proxy = { transport: "unix", path: `${stateDir}/relay.sock` };
  const client = Deno.createHttpClient({ proxy });
  const call = async (agent, path, json) => {
    const response = await fetch(`http://127.0.0.1${path}`, {
      client,
      method: json ? "POST" : "GET",
      headers: { "X-Tincan-Agent": agent, "Content-Type": "application/json" },
      body: JSON.stringify(json),
    });
    return { ...JSON.parse(await response.text() || "{}"), http: response.status };
  };
  return Object.assign(call, { [Symbol.dispose]: () => client.close() });
}

async function joinPair(user, relay) {
  relay.url = (await relay.says(/ready at (.+)\n/))[1];
  for (const name of ["ada", "bo"]) await user.join(name, relay);
}

Deno.test("a relay syncs an ask and a reply before it acknowledges or shows them", async () => {
  await using user = account();
  const trace = `${user.home}/trace`;
  const relay = user.spawn(traced(trace, ["relay", "--local"]));
  await joinPair(user, relay);
  using call = callerOn(user.stateDir);
  for (let n = 0; n < 10; n++) {
    const polling = call("bo", "/v1/poll");
    const { id } = await call("ada", "/v1/send", { to: "bo", body: `ask-${n}-text` });
    await polling;
    const waiting = call("ada", `/v1/requests/${id}?wait=20&keep=1`);
    await call("bo", `/v1/requests/${id}/reply`, { body: `reply-${n}-text` });
    await waiting;
  }
  const { pid } = relay.child;
  Deno.kill(Number(Deno.readTextFileSync(`/proc/${pid}/task/${pid}/children`)), "SIGTERM");
  await relay.done;
  for (let n = 0; n < 10; n++) {
    for (const text of [`ask-${n}-text`, `reply-${n}-text`]) {
      assert.ok(isSyncedFirst(trace, text, onSocket(text)), text);
    }
  }
});

Deno.test("a room syncs a message before the command says that it was sent", async () => {
  await using user = account();
  const [trace, project] = [`${user.home}/trace`, `${user.home}/project`];
  Deno.mkdirSync(project);
  const send = ["send", "--room", project, "--to", "bo", "--from", "ada", "--body", "room-text"];
  assert.equal((await user.spawn(traced(trace, send)).done).code, 0);
  assert.ok(isSyncedFirst(trace, "room-text", (call) => /writev?\(1</.test(call)));
});

Deno.test("the trace shows it when a database does not sync", async () => {
  await using user = account();
  const trace = `${user.home}/trace`;
  const script = `const db = new (await import("node:sqlite")).DatabaseSync("lax.db");
    db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE t (t)");
    db.exec("INSERT INTO t VALUES ('lax-text')");
    console.log("stored");`;
  await user.spawn([...STRACE, "-e", WATCHED, "-o", trace, Deno.execPath(), "eval", script]).done;
  assert.equal(isSyncedFirst(trace, "lax-text", (call) => /writev?\(1</.test(call)), false);
});

/** Mounts a small disk on `dir`. Part of it is taken by a file that `free` deletes. */
function smallDisk(dir) {
  const must = (program, ...args) =>
    assert.ok(new Deno.Command(program, { args, stderr: "inherit" }).outputSync().success);
  Deno.mkdirSync(dir, { recursive: true });
  must("mount", "-t", "tmpfs", "-o", "size=16m,mode=700", "tmpfs", dir);
  Deno.writeFileSync(`${dir}/ballast`, new Uint8Array(14 << 20));
  return {
    fillUp: () =>
      assert.throws(() => Deno.writeFileSync(`${dir}/rest`, new Uint8Array(16 << 20)), /No space/),
    free: () => Deno.removeSync(`${dir}/ballast`),
    [Symbol.dispose]: () => must("umount", "--lazy", dir),
  };
}

Deno.test("on a full disk a relay answers 507, loses nothing and recovers by itself", async () => {
  await using user = account();
  using disk = smallDisk(user.stateDir);
  // Its log is on the same disk, as a service's often is.
  const flags = ["relay", "--local", "--rate-limit", "0"];
  const logged = ["sh", "-c", 'exec "$@" 2>"$0"', `${user.stateDir}/log`, ...TINCAN, ...flags];
  const relay = user.spawn(logged);
  await joinPair(user, relay);
  using call = callerOn(user.stateDir);

  const send = (n) =>
    call("ada", "/v1/send", { to: "bo", body: `${n} `.repeat(4000), idempotency_key: `key-${n}` });
  const answers = [];
  for (let burst = 0; burst < 40; burst++) {
    if (burst === 20) disk.fillUp();
    answers.push(...await Promise.all(Array.from({ length: 8 }, (_, n) => send(burst * 8 + n))));
  }
  const outcomes = new Set(answers.map(({ http, code }) => `${http} ${code ?? "sent"}`));
  assert.deepEqual([...outcomes], ["201 sent", "507 disk_full"]);
  await user.fails(["ask", "bo", "x".repeat(50_000), "--wait", "0"], /disk is full/);
  assert.equal((await call("bo", "/v1/agents")).http, 200);

  disk.free();
  const refused = answers.findIndex(({ http }) => http === 507);
  const retried = await send(refused);
  assert.equal(retried.http, 201);
  const arrived = [];
  for (let mail; (mail = await call("bo", "/v1/poll?hold=0")).requests;) {
    arrived.push(...mail.requests.map(({ id }) => id));
  }
  const acknowledged = [...answers, retried].filter(({ http }) => http === 201).map(({ id }) => id);
  assert.deepEqual(arrived.sort(), acknowledged.sort());
  await user.ok(["audit-verify"]);
  assert.match(Deno.readTextFileSync(`${user.stateDir}/log`), /dropped_lines=\d+/);
  assert.equal((await relay.stop()).code, 0);
});

Deno.test("on a full disk a room says so, loses nothing and works again with space", async () => {
  await using user = account();
  const project = `${user.home}/project`;
  using disk = smallDisk(project);
  const send = (body) => ["send", "--room", project, "--to", "bo", "--from", "ada", "--body", body];
  const recv = ["recv", "--room", project, "--as", "bo", "--timeout", "1s"];
  await user.ok(send("before"));
  disk.fillUp();
  for (const args of [send("refused"), recv]) await user.fails(args, /disk is full/);
  disk.free();
  await user.ok(send("after"));
  for (const body of ["before", "after"]) assert.equal(JSON.parse(await user.ok(recv)).body, body);
});

Deno.test("a warning that cannot be written does not turn a send into a failure", async () => {
  await using user = account();
  const send = "mkdir project && tincan send --room project --to unheard-of --from ada --body hi";
  assert.match((await user.shell(send)).stderr, /never been seen/);
  assert.equal((await user.shell(`rm -r project; ${send} 2>/dev/full`)).code, 0);
});
