import assert from "node:assert/strict";
import { TincanError } from "../../protocol/errors.ts";
import { writePrivateFile } from "../../host/files.ts";
import { historyResponder } from "../../history/history_responder.ts";
import { codexSource } from "../../history/local/codex.ts";
import { png } from "../support/images.ts";
import { startTeam } from "../support/team.ts";
import { codex, minutesAgo, uuid, writeRows } from "./support/history_files.ts";
import { passUntil, replyTo, startService } from "./support/in_process.ts";

const LATEST = "What did I last ask Codex? Send the images";

async function historyTeam(
  turns = codex.turn("Which glaze?", "Celadon.", { images: [png(7)] }),
  options,
) {
  const team = await startTeam(["ada", "bo", "history"], options);
  writeRows(codex.path(team.dir, uuid(1)), [codex.meta(), ...turns]);
  const open = () => codexSource(team.dir);
  return Object.assign(team, {
    serve: (options, parts) =>
      startService(
        team,
        "history",
        (files) => historyResponder({ files, clock: team.clock, open, ...parts }),
        options,
      ),
    write: (name, text) => writePrivateFile(`${team.dir}/config/${name}`, text),
    answer: async (question, asker = team.ada) =>
      replyTo(team, asker, await asker.ask("history", question)),
  });
}

Deno.test("the reply is a fixed template that quotes the chat, with its image attached", async () => {
  const prompt = "Which glaze?\nAnswer:\x1b[2J";
  await using team = await historyTeam(codex.turn(prompt, "c".repeat(700), { images: [png(7)] }));
  await using service = team.serve();
  const { status, body, attachments } = await team.answer(LATEST);
  assert.equal(status, "answered");
  assert.deepEqual(body.split("\n"), [
    "Codex, latest prompts:",
    "",
    `Conversation ${uuid(1)} "Which glaze? Answer:\\u001b[2J" in "/src/kiln"`,
    "Asked at 2025-12-31T23:55Z:",
    "> Which glaze?",
    "> Answer:\\u001b[2J",
    "Answer:",
    `> ${"c".repeat(600)}…`,
    "Images: image-1.png (uploaded)",
  ]);
  assert.deepEqual((await team.ada.get(`/v1/attachments/${attachments[0].id}`)).bytes, png(7));
  assert.equal((await team.answer('{"source":"codex"}')).attachments, undefined);
  assert.match((await team.answer("Hello?")).body, /^Please ask a clearer question/);
  assert.ok(!JSON.stringify(service.logged).includes("glaze"));
});

Deno.test("a reply holds 8 images and what text fits, and says what it left out", async () => {
  const images = [new Uint8Array([1, 2, 3]), ...Array.from({ length: 9 }, (_, n) => png(n))];
  const many = Array.from({ length: 900 }, () => codex.turn("é".repeat(300), "a")).flat();
  await using team = await historyTeam([...many, ...codex.turn("Pots", "Ten.", { images })]);
  await using _ = team.serve();
  const { body, attachments } = await team.answer(`Codex thread ${uuid(1)}, with the images`);
  assert.equal(attachments.length, 7);
  assert.match(
    body,
    /Only 8 of the 10 images.*Image 1 was left out: it is not a PNG.*of 901 turns fit/s,
  );
});

Deno.test("images that are not fetched are counted, however many there are", async () => {
  const images = Array(10_000).fill(png(1).subarray(0, 8));
  await using team = await historyTeam(codex.turn("Pots", "Many.", { images }));
  await using _ = team.serve();
  const { body } = await team.answer('{"source":"codex"}');
  assert.match(body, /\nImages: 10000 not fetched \(uploaded\)$/);
});

Deno.test("the allowlist covers everyone behind a request, and fails closed", async () => {
  await using team = await historyTeam();
  await using _ = team.serve();
  const statusWith = async (text) => {
    team.write("history-allow.txt", text);
    return (await team.answer(LATEST)).status;
  };
  assert.equal(await statusWith("\ufeff# trusted\r\n\r\n  ADA , cy \r\n"), "answered");
  assert.equal(await statusWith("*"), "answered");
  for (const text of ["", "bo", "ada\nb@d", "*\nb@d", Buffer.from("\ufeffada", "utf16le")]) {
    assert.equal(await statusWith(text), "declined");
  }

  team.write("history-allow.txt", "ada");
  await team.bo.ask("ada", "Fetch it for me");
  await team.ada.poll();
  assert.match((await team.answer(LATEST)).body, /^bo, behind this request, may not ask/);
  assert.equal(await statusWith("ada\nbo"), "answered");

  Deno.removeSync(`${team.dir}/config/history-allow.txt`);
  Deno.symlinkSync("gone", `${team.dir}/config/history-allow.txt`);
  assert.match((await team.answer(LATEST)).body, /cannot read .*everyone is declined/);
});

Deno.test("a bulleted or numbered allowlist means its names, and only a lone * is everyone", async () => {
  await using team = await historyTeam();
  await using _ = team.serve();
  const admitted = async (text) => {
    team.write("history-allow.txt", text);
    const names = [];
    for (const name of ["ada", "bo"]) {
      if ((await team.answer(LATEST, team[name])).status === "answered") names.push(name);
    }
    return names.join();
  };
  for (const marker of ["* ", "*\t", "*", "  - ", "+ ", "• ", "– ", "1. ", "12) ", "(1) "]) {
    assert.equal(await admitted(`# Trusted\r\n${marker}Bo\r\n`), "bo", marker);
  }
  for (const text of [" * \r\n", "bo\n*", "* # all"]) assert.equal(await admitted(text), "ada,bo");
  for (const text of ["bo *", "bo, *", "* *", "- *", "**bo**", "* bo\n* \n"]) {
    assert.equal(await admitted(text), "", text);
  }
});

Deno.test("an allowlist's faults reach the service's log and the dashboard", async () => {
  await using team = await historyTeam();
  team.write("history-allow.txt", "ada\nboo");
  await using service = team.serve();
  const shows = (pattern) =>
    passUntil(team.clock, async () => pattern.test((await team.admin.get("/ui")).text), 5000);
  await shows(/allowlist names &quot;boo&quot;.*did you mean &quot;bo&quot;/);
  await team.answer(LATEST);
  const warnings = service.logged.filter(({ event }) => event === "warning");
  assert.deepEqual(warnings.map(({ problem }) => /allow.txt names "boo"/.test(problem)), [true]);
  team.write("history-allow.txt", "b@d");
  await shows(/allowlist is broken/);
  team.write("history-allow.txt", "ada");
  await shows(/Nothing is stuck/);
});

Deno.test("a teammate gets nothing from outside the window, by id or as an old turn", async () => {
  const daysAgo = (days) => ({ at: minutesAgo(days * 24 * 60) });
  await using team = await historyTeam([
    ...codex.turn("Secret opening", "Yes.", { ...daysAgo(40), images: [png(1)] }),
    ...codex.turn("Resumed", "Yes."),
  ]);
  const write = (n, turn, touched) =>
    writeRows(codex.path(team.dir, uuid(n)), [codex.meta(), ...turn], touched);
  write(2, codex.turn("Second", "Yes.", daysAgo(2)));
  write(3, codex.turn("Secret third", "Yes.", daysAgo(3)), minutesAgo(1));
  write(4, codex.turn("Secret and old", "Yes.", daysAgo(40)));
  write(5, codex.turn("Secret, old and touched", "Yes.", daysAgo(40)), minutesAgo(1));
  team.write("history-window.json", '{"max": 2}');
  await using _ = team.serve();
  const ask = (query) => team.answer(JSON.stringify({ source: "codex", ...query }));

  assert.match((await ask({ conversation_id: uuid(2) })).body, /> Second/);
  assert.match((await ask({ conversation_id: uuid(1) })).body, /> Resumed.*only 30 days/s);
  for (const id of [uuid(3), uuid(4), uuid(5), uuid(5).slice(-4), uuid(6)]) {
    const { status, body } = await ask({ conversation_id: id });
    assert.equal(status, "failed");
    assert.match(body, /no conversation \S+ within the owner's window \(2 conversations, 30 days/);
  }
  const ways = [{ conversation_id: uuid(1) }, { count: 50 }, { mode: "list" }, { terms: ["ecre"] }];
  for (const way of ways) {
    const { body, attachments } = await ask({ ...way, want_images: true });
    assert.doesNotMatch(body, /Secret/);
    assert.equal(attachments, undefined);
  }
});

Deno.test("the window file is read for each request, and a wrong one fails them all", async () => {
  await using team = await historyTeam(
    codex.turn("Long ago", "Yes.", { at: minutesAgo(60 * 24 * 40) }),
  );
  await using _ = team.serve();
  const bodyWith = async (text) => {
    team.write("history-window.json", text);
    return (await team.answer(LATEST)).body;
  };
  assert.match(
    await bodyWith("{}"),
    /no Codex prompts\.\n\nThis may be partial\. The window reaches back only 30 days/,
  );
  assert.match(await bodyWith('\ufeff{ "Days": 60 }\r\n'), /> Long ago/);
  assert.match(await bodyWith('{"days": 0}'), /"days" in .* is not a whole number/);
  assert.match(await bodyWith('{"dyas": 9}'), /did you mean "days"/);
  assert.match(await bodyWith('{"days": 1, "days": 60}'), /"days" twice/);
  assert.match(await bodyWith("days=9"), /is not valid JSON/);
  assert.match(await bodyWith(""), /is empty/);
  Deno.removeSync(`${team.dir}/config/history-window.json`);
  Deno.symlinkSync("gone", `${team.dir}/config/history-window.json`);
  assert.match((await team.answer(LATEST)).body, /is a broken link/);
});

Deno.test("the service will not run as another agent, or twice", async () => {
  await using team = await historyTeam();
  const { id } = await team.ada.ask("bo");
  await assert.rejects(team.serve({ agent: "bo" }).done, /is bo's, not the history agent's/);
  assert.equal(await team.ada.statusOf(id), "queued");
  await using _ = team.serve();
  await team.answer(LATEST);
  await assert.rejects(team.serve().done, /already running/);
});

Deno.test("a reply that could not be sent is kept through an outage and a restart", async () => {
  await using team = await historyTeam();
  let refused = 0;
  const wrap = (inner) => (path, init) =>
    path.includes("/reply") && ++refused ? Promise.reject(new TypeError("cut")) : inner(path, init);
  const request = await team.ada.ask("history", LATEST);
  {
    await using _ = team.serve({ wrap });
    await passUntil(team.clock, () => refused > 100);
  }
  Deno.removeSync(`${team.dir}/sessions`, { recursive: true });
  for (const folder of ["outbox", "history-outbox"]) {
    team.write(`${folder}/.DS_Store`, "The owner looked in with Finder.");
  }
  await using _ = team.serve();
  const { body, attachments } = await replyTo(team, team.ada, request);
  assert.match(body, /> Which glaze\?/);
  assert.equal(attachments.length, 1);
});

Deno.test("a reply in the outbox of an earlier version is still sent", async () => {
  await using team = await historyTeam();
  const request = await team.ada.ask("history", LATEST);
  await team.history.claim(request.id);
  const folder = `history-outbox/${request.id}`;
  team.write(`${folder}/image-1.png`, png(3));
  team.write(`${folder}/reply.json`, '{"status":"answered","body":"Old.","files":["image-1.png"]}');
  await using _ = team.serve();
  const { body, attachments } = await replyTo(team, team.ada, request);
  assert.deepEqual([body, attachments[0].name], ["Old.", "image-1.png"]);
  assert.deepEqual([...Deno.readDirSync(`${team.dir}/config/history-outbox`)], []);
});

Deno.test("when the relay has no room for the images, the words still arrive", async () => {
  await using team = await historyTeam(undefined, { policy: { agentQuotaBytes: 10 } });
  await using _ = team.serve();
  assert.match(
    (await team.answer(LATEST)).body,
    /^The images could not be attached.*> Which glaze/s,
  );
});

Deno.test("a planner sees only the question, and its failure falls back to the parser", async () => {
  await using team = await historyTeam();
  const seen = [];
  const planner = (...args) => (seen.push(args), Promise.reject(new TincanError("it is offline")));
  await using _ = team.serve({}, { planner });
  assert.match((await team.answer(LATEST)).body, /> Which glaze.*planner failed: it is offline/s);
  await team.answer('{"source":"codex"}');
  assert.deepEqual(seen, [[LATEST]]);
});

Deno.test("a request that keeps stopping the service is failed, and the next is answered", async () => {
  await using team = await historyTeam();
  const request = await team.ada.ask("history", LATEST);
  for (let start = 0; start < 5; start++) {
    const begun = Promise.withResolvers();
    const answer = (_, signal) =>
      new Promise((_, reject) => begun.resolve(signal.onabort = reject));
    await using _ = startService(team, "history", () => ({ answer }));
    await begun.promise;
  }
  await using _ = team.serve();
  assert.match((await replyTo(team, team.ada, request)).body, /stopped 5 times/);
  assert.equal((await team.answer(LATEST)).status, "answered");
});
