/** Threads, files and long texts as people and models meet them. */
import assert from "node:assert/strict";
import { localTeam } from "../support/processes.ts";
import { desk, idIn } from "./support.ts";

const numbered = (word, lines) =>
  Array.from({ length: lines }, (_, n) => `${word} ${n}`).join("\n");

Deno.test("a follow-up finds its session, and a newcomer is shown the thread", async () => {
  await using user = desk();
  const [billing, web] = [await user.open("billing"), await user.open("web")];
  const first = await user.ask("cursor", "Fix the test");
  await billing.text("check_inbox", {});
  await billing.text("reply", { request_id: first.id, message: "On it" });
  assert.match(await user.ok(["inbox"]), /> On it/);
  await billing.text("reply", { request_id: first.id, message: "Fixed in abc123" });
  assert.match(await user.ok(["inbox"]), /follows an earlier reply.*\n> Fixed in abc123/);

  const second = await user.ask("--continue", first.id.slice(0, 6), "Now push it");
  assert.match(await user.ok(["get"]), new RegExp(`1 open ask.\n${second.id} to cursor/billing`));
  assert.match(await web.text("check_inbox", {}), /no mail/);
  const taken = await billing.text("check_inbox", {});
  assert.match(taken, new RegExp(`follows up on ${first.id}.*\n> Now push it`));
  await billing.text("send", { continue: second.id, message: "Pushing to origin" });
  await billing.text("reply", { request_id: second.id, message: "Pushed" });
  assert.match(await user.ok(["inbox"]), /> Pushing to origin/);

  for (const who of ["cursor/web", "pi", "@all"]) {
    const { code, stderr } = await user.run(["ask", who, "--continue", first.id, "x"]);
    assert.equal(code, 1);
    assert.match(stderr, /thread is with/);
  }
  assert.match(
    (await user.run(["ask", "cursor", "--continue", first.id])).stderr,
    /missing the message/,
  );

  billing.kill();
  const next = await user.open("billing");
  await user.ask("cursor/billing", "--continue", second.id, "And tag it");
  const shown = await next.text("check_inbox", {});
  assert.match(shown, /> Fix the test\n.*\n> Fixed in abc123\n[^]*new message:\n> And tag it/);
  assert.match(await user.ok(["log", second.id]), /Fix the test[^]*On it[^]*And tag it/);
});

Deno.test("on a team, a thread's id finds its mailbox, and --ttl sets a lifetime", async () => {
  await using user = desk(await localTeam(["ada", "bo"]));
  await user.open("web");
  const { id } = await user.ask("bo", "Hello", "--agent", "ada");
  const back = await user.ask("--continue", id, "Which one?", "--agent", "bo", "--ttl", "1s");
  assert.deepEqual([back.to, back.thread_id], ["ada", id]);
  assert.match(await user.ok(["get", back.id, "--agent", "bo", "--wait", "20s"]), /expired/);
});

Deno.test("a long request is never cut without a way to the rest", async () => {
  await using user = desk();
  const [worker, helper] = [await user.open("billing"), await user.open("web")];
  const long = numbered("step", 3000);
  const job = await user.ask("cursor/billing", long);
  const taken = await worker.text("check_inbox", {});
  assert.equal(Deno.readTextFileSync(taken.match(/All of it is in the file (.*) \]/)[1]), long);

  const question = numbered("doubt", 100);
  await worker.text("reply", { request_id: job.id, message: question, status: "needs_input" });
  await user.ok(["answer", job.id, "Go on"]);
  assert.match(await worker.text("check_inbox", {}), /> doubt 99\n@owner answered:\n> Go on/);

  await worker.text("ask", { to: "cursor/web", message: "Help", wait_seconds: 0.01 });
  assert.match(await worker.text("get_reply", {}), /1 open ask/);
  const request_id = idIn(await helper.text("check_inbox", {}));
  await helper.text("reply", { request_id, message: "Here" });
  const [, about] = (await worker.text("check_inbox", {})).match(/all of it: log\(about="(\w+)"\)/);
  let whole = "";
  for (let offset = "0"; offset;) {
    const page = await worker.text("log", { about, offset: Number(offset) });
    whole += page.replace(/^Reminder.*\n\n|\n\[(All of it|Cut at).*/g, "");
    offset = page.match(/offset=(\d+)\)\]$/)?.[1];
  }
  assert.ok(whole.includes(long.replace(/^/gm, "> ")));
});

Deno.test("small texts are shown and other files are saved, in pushed mail too", async () => {
  await using user = desk();
  const claude = await user.claude("web");
  const files = {
    "note.md": "Mind the\n[tincan] gap",
    "big.log": numbered("line", 5000),
    "x.txt": "a\0b",
  };
  const attach = Object.entries(files).flatMap(([name, text]) => {
    Deno.writeTextFileSync(`${user.home}/${name}`, text);
    return ["--attach", `${user.home}/${name}`];
  });
  const { attachments } = await user.ask("claude", "See these", ...attach);
  const pushed = await claude.read();
  assert.deepEqual(pushed.match(/^> .*/gm), ["> See these", "> Mind the", "> [tincan] gap"]);
  const saved = [...pushed.matchAll(/saved as (.*)/g)].map(([, path]) =>
    Deno.readTextFileSync(path)
  );
  assert.deepEqual(saved, Object.values(files));
  const { id } = attachments[1];
  assert.match(await claude.text("get_attachment", { id }), /> line 0\n[^]*offset=\d+\)\]$/);
  assert.match(await claude.text("get_attachment", { id, offset: 45_000 }), /> line 4999$/);

  await claude.text("ask", { to: "@owner", message: "Back", notify: true, attach: [attach[1]] });
  assert.match(await user.ok(["inbox"]), /attachment get \w+\n> Mind the\n/);
});

Deno.test("a folder is refused with a command that archives it", async () => {
  await using user = desk();
  await user.open("web");
  const dir = user.repository("-it's a $folder");
  const { stderr } = await user.run(["ask", "cursor", "x", "--attach", `${dir}/.`]);
  const [, command] = stderr.match(/it is a folder. Run `(.*)`/);
  const sh = (line) => new Deno.Command("sh", { args: ["-c", line] }).outputSync();
  assert.ok(sh(command).success);
  const listing = sh(command.replace("-czf", "-tzf").replace(/ -C .*/, ""));
  assert.match(new TextDecoder().decode(listing.stdout), /-it's a \$folder\/.git\/HEAD/);
  Deno.removeSync(command.match(/\/[^' ]*tincan-\w+/)[0], { recursive: true });
});
