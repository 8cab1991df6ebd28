import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { Database } from "../../relay/store/database.ts";
import { createStore } from "../../relay/store/store.ts";
import { multiply } from "../bench/multiply.ts";
import { assertRefused, startTeam } from "../support/team.ts";

const hits = async (who, query) =>
  (await who.get(`/v1/search?q=${encodeURIComponent(query)}`)).body.results;
const found = async (who, query) => (await hits(who, query)).map(({ request_id }) => request_id);
const filler = (count) => Array.from({ length: count }, (_, n) => `w${n}`).join(" ");

Deno.test("search finds a word by its beginning, however far into a text", async () => {
  await using team = await startTeam();
  for (const before of ["", filler(600), filler(5000)]) {
    const { id } = await team.ada.ask("bo", `${before} Deployment failed`);
    await team.bo.reply(id, `${before} rolled back`);
    for (const query of ["d", "de", "deplo", "DEPLOYMENT", "roll deplo"]) {
      assert.equal((await found(team.ada, query))[0], id, query);
    }
    assert.match((await hits(team.ada, "deplo"))[0].snippet, /\[Deployment\] failed/);
    for (const query of ["ployment", "deployments", "deplo zebra"]) {
      assert.deepEqual(await found(team.ada, query), [], query);
    }
  }
});

Deno.test("search finds a word with or without its accents", async () => {
  await using team = await startTeam();
  const spellings = [
    ["café", "cafe"],
    ["nai\u0308ve", "NAIVE"],
    ["Straße", "strasse"],
    ["Łódź", "lodz"],
    ["Søren", "soren"],
    ["İstanbul", "istanbul"],
    ["Việt", "viet"],
    ["οδός", "ΟΔΟΣ"],
    ["ёлка", "елка"],
    ["שָׁלוֹם", "שלום"],
  ];
  for (const pair of spellings) {
    const ids = [];
    for (const word of pair) ids.unshift((await team.ada.ask("bo", `see ${word}`)).id);
    for (const word of pair) {
      assert.deepEqual(await found(team.bo, word), ids, word);
      assert.equal((await hits(team.bo, word))[1].snippet, `see [${pair[0]}]`);
    }
  }
  await team.ada.ask("bo", "काम が");
  assert.deepEqual([await found(team.bo, "कम"), await found(team.bo, "か")], [[], []]);
});

Deno.test("search finds a request by its agents' names and its id, in the caller's chains", async () => {
  await using team = await startTeam(["ada", "build-bot", "cy"]);
  const { ada, cy, admin } = team;
  const { id } = await ada.ask("build-bot", "Is it green?");
  const other = await ada.ask("cy", "Is it green?");
  for (const query of ["build-bot", "@Build", "bot green", id, id.slice(0, 8), id.toUpperCase()]) {
    assert.deepEqual(await found(admin, query), [id], query);
    assert.deepEqual(await found(cy, query), [], query);
  }
  assert.deepEqual(await found(ada, "ada"), [other.id, id]);
  assert.equal((await hits(ada, id))[0].snippet, "Is it green?");
  assert.deepEqual(await found(ada, `${id.slice(0, 4)} bot`), []);
  await admin.post("/v1/admin/rename", { name: "build-bot", to: "tester" });
  for (const query of ["test green", "build-bot"]) assert.deepEqual(await found(ada, query), [id]);
});

Deno.test("a long history is indexed anew, and a search says so if it cannot wait", async () => {
  await using team = await startTeam();
  const { id } = await team.ada.ask("bo", "nightly");
  await team.bo.reply(id, "green");
  await team.restart(() => {
    multiply(team.dir, 2100, team.clock.now());
    using db = new DatabaseSync(`${team.dir}/relay.db`);
    db.exec("UPDATE search_progress SET message = 0");
  });
  const early = team.admin.get("/v1/search?q=night");
  await team.bo.poll();
  await team.clock.jump(60_000);
  assertRefused(await early, 409, "still_indexing");
  assert.deepEqual(await found(team.admin, `night gree ${id}`), [id]);
  const newest = await team.bo.ask("cy", "nightly");
  assert.equal((await found(team.admin, "night"))[0], newest.id);
});

Deno.test("erasing a request leaves none of its words in the index's pages", async () => {
  await using team = await startTeam(["ada", "bo"], { policy: { rateLimit: 0 } });
  const ids = [];
  for (let n = 0; n < 40; n++) {
    const text = n === 7 ? `Zqxsecret ${filler(700)} Jkvhidden` : `ordinary ${filler(50)}`;
    ids.push((await team.ada.ask("bo", text)).id);
    if (n === 20) await team.bo.reply(ids[7], "Qqzreply");
    // Each search writes a segment, so that there are merges.
    await found(team.ada, "ordinary");
  }
  // The index has them in lower case, and the messages do not.
  const traces = () =>
    new TextDecoder("latin1").decode(Deno.readFileSync(`${team.dir}/relay.db`))
      .match(/zqxsecret|jkvhidden|qqzreply/g) ?? [];
  await team.restart(async () => {
    assert.equal(new Set(traces()).size, 3);
    using db = await Database.open(`${team.dir}/relay.db`);
    const { search, requests } = createStore(db);
    await db.write(() => {
      search.erase(requests.withId(ids[7]).seq);
      db.run("INSERT INTO search (search) VALUES ('integrity-check')");
    });
    db.truncateLog();
    assert.deepEqual(traces(), []);
  });
  assert.deepEqual(await found(team.ada, "zqxsecret"), []);
  assert.equal((await found(team.ada, "ordinary")).length, 20);
});
