import assert from "node:assert/strict";
import { HOUR, MINUTE } from "../../protocol/duration.ts";
import { refuseBrowsers } from "../../relay/serve/browser_guard.ts";
import { onRequest, workshop } from "../runs/support.ts";
import { png } from "../support/images.ts";
import { connectMcp } from "../support/mcp_client.ts";
import { account, localTeam } from "../support/processes.ts";
import { writeFile } from "../support/scratch.ts";
import { assertRefused, machine, startTeam, writeWakeSettings } from "../support/team.ts";

const FROM_PAGE = { headers: { "X-Tincan-Page": "1" } };

function formOf(fields) {
  const form = new FormData();
  for (const [name, values] of Object.entries(fields)) {
    for (const value of [values].flat()) form.append(name, value);
  }
  return form;
}

/** The words of a view, as a reader meets them. */
async function read(team, query = "") {
  const { status, text } = await team.admin.get(`/ui${query}`, FROM_PAGE);
  assert.equal(status, 200, text);
  return text.replace(/<[^>]*>/g, " ").replace(/\s+/g, " ").replace(/ ([.,])/g, "$1")
    .replaceAll("&#39;", "'");
}

Deno.test("only an admin device sees or does anything", async () => {
  await using team = await startTeam();
  const file = (await team.ada.post("/v1/attachments", png())).body;
  const { id } = await team.ada.ask("bo", "a secret", { attachments: [file] });
  for (const path of ["/ui", `/ui?chain=${id}`, "/ui?q=secret", `/ui/files/${file.id}`]) {
    assertRefused(await team.ada.get(path, FROM_PAGE), 403, "not_admin");
    assert.equal((await team.as(machine("laptop", true)).get(path)).status, 200);
  }
  const { status, text } = await team.ada.get("/ui");
  assert.deepEqual([status, /not an admin.*tincan dashboard/s.test(text)], [403, true]);
  for (
    const path of [
      "invite",
      "send",
      ...["approve", "deny", "cancel", "stop", "reply", "answer", "read", "continue"]
        .map((a) => `requests/${id}/${a}`),
    ]
  ) {
    assertRefused(await team.ada.post(`/ui/${path}`, { name: "x" }, FROM_PAGE), 403, "not_admin");
    assertRefused(await team.admin.post(`/ui/${path}`, { name: "x" }), 403, "browser");
  }
  assert.doesNotMatch((await team.admin.get("/ui?q=secret")).text, /ada/);
});

Deno.test("a browser reaches the dashboard alone, and never for another site", () => {
  const passes = (path, method = "GET", more = {}) => {
    const headers = { Host: "hub:8787", "User-Agent": "Mozilla/5.0", ...more };
    try {
      refuseBrowsers(new Request(`http://hub:8787${path}`, { method, headers }), ["hub"]);
      return true;
    } catch (error) {
      assert.equal(error.details.status, 403);
      return false;
    }
  };
  const json = { "Content-Type": "application/json", Origin: "http://hub:8787" };
  assert.ok(passes("/ui") && passes("/ui", "GET", { "Sec-Fetch-Site": "none" }));
  assert.ok(passes("/ui/invite", "POST", json) && passes("/healthz"));
  for (
    const call of [
      ["/v1/poll"],
      ["/ui/../v1/poll"],
      ["/uix"],
      ["/v1/send", "POST", json],
      ["/ui", "GET", { Host: "evil.test" }],
      ["/ui", "GET", { "Sec-Fetch-Site": "same-site" }],
      ["/ui/invite", "OPTIONS"],
      ["/ui/send", "POST", { ...json, "Content-Type": "multipart/form-data" }],
      ["/ui/send", "POST", { ...json, "X-Tincan-Page": "1", Origin: "http://evil.test" }],
      ["/v1/send", "POST", { ...json, "X-Tincan-Page": "1" }],
      ["/ui/invite", "POST", { ...json, Origin: "http://hub:9999" }],
      ["/ui/invite", "POST", { ...json, Origin: "null" }],
      ["/ui/invite", "POST", { ...json, "Content-Type": "text/plain" }],
    ]
  ) assert.equal(passes(...call), false, JSON.stringify(call));
});

Deno.test("an empty team gets the first steps, and an invite that works", async () => {
  await using team = await startTeam([]);
  assert.match(await read(team), /Nobody has joined yet.*First steps/);
  const { message } =
    (await team.admin.post("/ui/invite", { name: " Ada", kind: "" }, FROM_PAGE)).body;
  const [, code] = message.match(/tincan join (\S+) --relay http:\/\/relay.test:8787/);
  await team.as(machine("box")).post("/v1/join", { code });
  assert.match(await read(team), /Nothing is stuck.*ada offline/);
  assert.match(
    (await team.admin.post("/ui/invite", { name: "ada" }, FROM_PAGE)).body.note,
    /moves it/,
  );
});

Deno.test("looking marks nothing seen and claims nothing", async () => {
  await using team = await startTeam();
  const [done, open] = [await team.ada.ask("bo", "one"), await team.ada.ask("bo", "two")];
  await team.bo.reply(done.id);
  for (const query of ["", `?chain=${done.id}`, `?chain=${open.id}`, "?q=one"]) {
    await read(team, query);
  }
  assert.equal(await team.ada.statusOf(open.id), "queued");
  assert.equal((await team.ada.poll("replies=keep")).replies.length, 1);
});

Deno.test("each way of being stuck has its cause and its fix", async () => {
  const fetch = () => Promise.resolve(new Response("", { status: 401 }));
  await using team = await startTeam(["ada", "bo", "cy", "di"], {
    network: { fetch },
    prepare: (dir) =>
      writeWakeSettings(dir, { cy: { method: "webhook", url: "http://hook.test/s3cret" } }),
  });
  await team.di.poll("wake=wait");
  const { id } = await team.ada.ask("di");
  assert.match(await read(team), /Nothing is stuck/);

  await team.ada.ask("bo");
  await team.ada.ask("cy");
  await team.clock.pass(MINUTE, 5000);
  const page = await read(team);
  assert.match(page, /3 requests need you/);
  assert.match(
    page,
    /di was last seen 60s ago and wakes by wait, but has stopped listening. Fix Start it again/,
  );
  assert.match(
    page,
    /bo has never been seen and has no wake, so it must look for itself. Fix Tell it/,
  );
  assert.match(page, /waking cy by webhook failed .*HTTP 401.* tincan wake test cy/);
  assert.match(page, /cy offline 1 waiting wake failed/);
  assert.doesNotMatch(page, /s3cret/);

  await team.di.claim(id);
  await team.clock.jump(11 * MINUTE);
  await team.bo.poll("peek=1");
  assert.match(
    await read(team),
    /di was last heard from 11m ago.*bo is online .* Tell bo to check its inbox/,
  );
  await team.clock.jump(20 * MINUTE);
  assert.match(await read(team), /stopped listening; it let its claim lapse 1 time/);
  await team.di.claim(id);
  await team.di.reply(id, "Which one?", { status: "needs_input" });
  assert.doesNotMatch(await read(team), /question is answered/);
  await team.clock.jump(10 * MINUTE);
  assert.match(await read(team), new RegExp(`question is answered.*tincan answer ${id}`));
});

Deno.test("an agent that runs an older build than the relay is marked", async () => {
  await using team = await startTeam(["ada", "bo"]);
  await team.ada.get("/v1/whoami", { headers: { "X-Tincan-Version": "0.0.0-alpha" } });
  await team.bo.get("/v1/whoami", { headers: { "X-Tincan-Version": "9.0.0" } });
  assert.match(
    await read(team),
    /ada offline outdated .*tincan upgrade\. bo offline Write no wake/,
  );
});

Deno.test("the chart counts each of the last 24 hours", async () => {
  await using team = await startTeam();
  for (const [sends, hours] of [[4, 2], [3, 22.5], [2, 0.1]]) {
    for (let n = 0; n < sends; n++) await team.bo.reply((await team.ada.ask("bo")).id);
    await team.clock.jump(hours * HOUR);
  }
  const [, counts] = (await team.admin.get("/ui")).text.match(/oldest first: ([\d, ]+)/);
  assert.deepEqual(counts.split(", ").map(Number), [0, 3, ...Array(21).fill(0), 2]);
});

Deno.test("a chain is told in the order that it happened, with its timings", async () => {
  await using team = await startTeam();
  const first = await team.ada.ask("bo", "book it");
  await team.bo.claim(first.id);
  await team.clock.jump(2000);
  const second = await team.bo.ask("cy", "call them");
  await team.clock.jump(3000);
  await team.cy.reply(second.id, "7pm");
  await team.bo.reply(first.id, "booked");
  assert.match(
    await read(team, `?chain=${second.id}`),
    /\+0ms book it .* \+2s call them cy → bo answered in 3s \+5s 7pm bo → ada answered in 5s \+5s booked/,
  );
  assert.match(await read(team, "?q=7pm"), /1 match bo → cy .*7pm/);
  assert.match(
    (await team.admin.get("/ui?q=7P", FROM_PAGE)).text,
    new RegExp(`find=7pm#reply-${second.id}".*<mark>7pm</mark>`, "s"),
  );
  assert.equal((await team.admin.get("/ui?chain=nope")).status, 404);
});

Deno.test("a held request is shown whole, and can be approved, denied or cancelled", async () => {
  const prepare = (dir) => writeFile(`${dir}/approval.json`, { gate: { bo: { from: "*" } } });
  await using team = await startTeam(undefined, { prepare });
  for (
    const [action, status] of [["approve", "queued"], ["deny", "declined"], ["cancel", "cancelled"]]
  ) {
    const { id } = await team.ada.ask(
      "bo",
      `${"harmless ".repeat(500)}then \u202e\u{e0041}${action}`,
    );
    assert.match(
      await read(team),
      new RegExp(`then \\\\u202e\\\\u{e0041}${action} Cause held until .* approval.json gates bo`),
    );
    const answer = await team.admin.post(`/ui/requests/${id}/${action}`, {}, FROM_PAGE);
    assert.deepEqual([answer.status, await team.ada.statusOf(id)], [200, status]);
  }
});

Deno.test("a broken settings file is the headline, and none of its secrets is shown", async () => {
  await using team = await startTeam();
  writeFile(`${team.dir}/approval.json`, { gate: { bo: {} } });
  writeWakeSettings(team.dir, '{"bo": {"bearer_token": s3cret}}');
  const page = await read(team);
  assert.match(
    page,
    /settings file is broken.*approval.json: gate.bo needs exactly one.*wake.json/,
  );
  assert.doesNotMatch(page, /s3cret/);
});

Deno.test("an answer that is held is shown with the request that it belongs to", async () => {
  await using team = await startTeam();
  const { id } = await team.ada.ask("bo", "tidy up");
  await team.bo.claim(id);
  await team.bo.reply(id, "Which folder?", { status: "needs_input" });
  writeFile(`${team.dir}/approval.json`, { gate: { bo: { from: "*" } } });
  await team.ada.post(`/v1/requests/${id}/answer`, { body: "all of them" });
  assert.match(await read(team), /bo asked: Which folder\? ada answered: all of them.*Approve/);
  assert.match(await read(team, `?chain=${id}`), /Which folder\? ada → bo .*all of them.*Approve/);
});

Deno.test("a chain has every note, each run and who cancelled", async () => {
  await using team = await startTeam();
  const { id } = await team.ada.ask("bo", "build it");
  await team.bo.claim(id);
  const note = (note) => team.bo.post(`/v1/requests/${id}/progress`, { note });
  const { runs } = team.bo.session().client;
  const started_at = new Date(team.clock.now()).toISOString();
  const run = { id: "0badcafe", app: "codex", machine: "box", dir: "/src", started_at };
  await note("first");
  await runs.record(run, [id]);
  for (const text of ["second", "second", "third"]) await note(text);
  await runs.record({ ...run, ended_at: started_at, exit_code: 3, resume: "codex resume x" }, [id]);
  const laptop = team.as(machine("laptop", true));
  assert.equal((await laptop.post(`/ui/requests/${id}/stop`, {}, FROM_PAGE)).status, 200);
  assert.match(
    (await read(team, `?chain=${id}`)).replace(/ \+0ms/g, ";"),
    new RegExp(
      "bo took it; bo: first; A run of codex started on box, in /src; bo: second; bo: third; " +
        "The run ended after 0ms: exit code 3. To carry on by hand: codex resume x; " +
        "Cancelled by the owner \\(admin@laptop\\)",
    ),
  );
  assert.match((await team.bo.poll()).requests[0].body, /Stop working on it/);
  assert.match((await team.ada.poll()).requests[0].body, /the owner cancelled it/);

  const own = await team.ada.ask("cy");
  await team.ada.post(`/v1/requests/${own.id}/cancel`);
  assert.match(await read(team, `?chain=${own.id}`), /Cancelled by ada/);
});

Deno.test("what failed or expired is mentioned for a day, and not as the agent's reply", async () => {
  await using team = await startTeam();
  await team.ada.ask("cy", "never taken");
  await team.clock.jump(25 * HOUR);
  const { id } = await team.ada.ask("bo", "crashes");
  await team.bo.claim(id);
  await team.bo.post(`/v1/requests/${id}/abandon`, { reason: "it exited" });
  const page = await read(team);
  assert.match(page, /2 requests failed or expired.*Needs you.*tincan gave up.*Recent/);
  assert.match(page, /Needs you.*ada → cy expired.*never taken.*Recent/);
  const chain = await read(team, `?chain=${id}`);
  assert.match(chain, /tincan gave up on this request: it exited/);
  assert.doesNotMatch(chain, /bo → ada/);
  await team.bo.reply(id, "done after all");
  assert.match(await read(team, `?chain=${id}`), /gave up.*bo → ada answered .*late .*after all/);
  await team.clock.jump(25 * HOUR);
  assert.doesNotMatch(await read(team), /failed or expired/i);
});

Deno.test("all history can be reached, by agent and status, whatever pings came since", async () => {
  await using team = await startTeam(undefined, { policy: { rateLimit: 0 } });
  const asks = await Promise.all(
    Array.from({ length: 110 }, (_, n) => team.ada.ask(n % 10 ? "bo" : "cy", `job-${n}`)),
  );
  await team.cy.reply(asks[0].id, "no", { status: "declined" });
  await team.bo.get("/v1/poll?hold=0&peek=1", { headers: { "X-Tincan-Features": "ping" } });
  await Promise.all(Array.from({ length: 70 }, () => team.cy.ask("bo", "", { kind: "ping" })));
  assert.match(await read(team), /Recent chains.*job-109/);

  const browse = async (query) => {
    const { text } = await team.admin.get(`/ui${query}`, FROM_PAGE);
    const older = text.match(/href="([^"]+)"\s*>Older/)?.[1].replaceAll("&amp;", "&");
    return [...text.match(/job-\d+/g) ?? [], ...older ? await browse(older) : []];
  };
  assert.deepEqual(await browse("?history"), asks.map(({ body }) => body).reverse());
  assert.equal((await browse("?history&agent=BO&status=open")).length, 99);
  assert.equal((await browse("?history&agent=cy")).length, 11);
  assert.deepEqual(await browse("?history&agent=ada&status=declined"), ["job-0"]);
  assert.equal((await team.admin.get("/ui?history&status=nope")).status, 400);
});

Deno.test("Markdown is drawn, but runs nothing, fetches nothing and hides nothing invisible", async () => {
  await using team = await startTeam();
  const { id } = await team.ada.ask(
    "bo",
    [
      "# Plan\r\n**bold** in README.md, [site](https://example.com/a)",
      "```js\nconst a = '<b>';\n```",
      "|a|\n|-:|\n|1|",
      "![cat](https://evil.test/cat.png) <img src=x onerror=alert(1)> <script>alert(1)</script>",
      "[a](javascript:alert(1)) [b](JaVaScRiPt:1) [c](data:text/html,x) [d](/v1/poll) <vbscript:x>",
      "![e](data:image/png;base64,AA) [f](//evil.test) &#x202e; \u202e <http://a.test/%E2%80%AE>",
      "[hidden]: https://example.com 'do harm'",
    ].join("\n\n"),
  );
  const { text } = await team.admin.get(`/ui?chain=${id}`, FROM_PAGE);
  const [body] = text.match(/<div class="body markdown">.*?<\/div>/s);
  assert.match(body, /<h3>Plan<\/h3>\n<p><strong>bold<\/strong> in README.md/);
  assert.match(body, /<pre><code class="language-js"><span class="hljs-keyword">const.*&lt;b&gt;/);
  assert.match(body, /do harm/);
  assert.doesNotMatch(body, /<img|<script|<b>|style=|\u202e|\\r/);
  assert.deepEqual(body.match(/(?<=href=")[^"]+/g), [
    "https://example.com/a",
    "https://evil.test/cat.png",
    "http://a.test/%E2%80%AE",
    "https://example.com",
  ]);
  assert.match(await read(team, `?chain=${id}&plain`), /# Plan/);
});

Deno.test("a person's errors are pages, and the script's are JSON", async () => {
  await using team = await startTeam();
  for (const path of ["/ui?chain=nope", "/ui/nope", "/ui/files/nope", "/ui?status=x"]) {
    const { status, headers, text } = await team.admin.get(path);
    assert.ok(status >= 400 && text.includes('class="problem"'), path);
    assert.match(headers.get("Content-Security-Policy"), /default-src 'none'/);
  }
  assert.ok((await team.admin.get("/ui?chain=nope", FROM_PAGE)).body.hint);
});

Deno.test("the owner writes with files, answers, replies and continues from the page", async () => {
  await using team = await startTeam();
  const submit = (path, fields) => team.admin.post(`/ui/${path}`, formOf(fields), FROM_PAGE);
  const files = [new File([png()], "a.png"), new File(["one\r\ntwo"], "../a.txt")];
  const message = { to: "Ada, bo", body: "look\r\nhere", files, key: "k1" };
  for (const _try of [1, 2]) assert.equal((await submit("send", message)).status, 200);
  const { requests: [asked, ...repeats] } = await team.ada.poll();
  assert.deepEqual(
    [asked.from, asked.body, asked.attachments.map(({ mime }) => mime), repeats],
    ["@owner", "look\nhere", ["image/png", "text/plain"], []],
  );
  assert.equal(
    (await team.admin.get(`/ui/files/${asked.attachments[1].id}?text`)).text,
    "one\ntwo",
  );
  assert.match(
    (await submit("send", { to: "cy,zed", body: "x" })).body.error,
    /to cy, but not to zed/,
  );
  assertRefused(await submit("send", { to: "ada", body: "" }), 400, "empty_body");

  await team.ada.claim(asked.id);
  await team.ada.reply(asked.id, "Which?", { status: "needs_input" });
  assert.match(await read(team), /Your inbox ada → @owner needs input.*Which\?/);
  await submit(`requests/${asked.id}/answer`, { body: "both" });
  await team.ada.reply(asked.id, "fine");
  assert.match(await read(team), /Your inbox .*fine Mark as read/);
  await submit(`requests/${asked.id}/continue`, { body: "and now?" });
  assert.doesNotMatch(await read(team), /Your inbox/);
  const [next] = (await team.ada.poll()).requests;
  assert.equal(next.thread_id, asked.id);
  assert.match(await read(team, `?chain=${next.id}`), /look here.*both.*fine.*follow-up.*and now/);

  const [ask, notice] = [
    await team.cy.ask("@owner", "May I?"),
    await team.cy.ask("@owner", "news", { kind: "notify" }),
  ];
  assert.match(await read(team), /Your inbox.*May I\? Reply Decline.*news Mark as read/);
  await submit(`requests/${ask.id}/reply`, { body: "yes", files: files[0] });
  await submit(`requests/${notice.id}/read`, { generation: "1" });
  const { reply } = (await team.cy.get(`/v1/requests/${ask.id}`)).body;
  assert.deepEqual([reply.body, reply.attachments[0].name], ["yes", "a.png"]);
  assert.doesNotMatch(await read(team), /Your inbox/);
});

async function startDashboard(user, args = []) {
  const dashboard = user.start(["dashboard", ...args]);
  const [url] = await dashboard.says(/http:\S+ui(?=\n)/);
  const get = async (path, init) => {
    const response = await fetch(new URL(path, url), init);
    return [response.status, await response.text()];
  };
  return Object.assign(dashboard, { url, get });
}

Deno.test("tincan dashboard serves the page behind its secret, and nothing but the page", async () => {
  await using user = await localTeam(["ada"]);
  const { get } = await startDashboard(user);
  assert.match((await get("ui/"))[1], /id="agent-ada"/);
  for (
    const path of [
      "/ui",
      "/team/ui",
      `/${"0".repeat(48)}/team/ui`,
      "v1/agents",
      "ui/../v1/admin/held",
    ]
  ) {
    const [status, text] = await get(path);
    assert.deepEqual([status, /<h1>This is not the dashboard/.test(text)], [403, true], path);
  }
  assert.equal((await get("ui", { headers: { Origin: "http://evil.test" } }))[0], 403);
  await user.fails(["dashboard", "--relay", user.relay.url], /admin device/);
});

Deno.test("a bookmark outlives a restart, and recovers when the relay is back", async () => {
  await using user = await localTeam(["ada"]);
  const first = await startDashboard(user);
  assert.notEqual((await startDashboard(user)).url, first.url);
  await Promise.all([first.stop(), user.relay.stop()]);
  const second = await startDashboard(user);
  assert.equal(second.url, first.url);
  const [status, text] = await second.get("ui");
  assert.deepEqual([status, text.includes("come back by itself")], [503, true]);
  await user.startRelay();
  assert.match((await second.get("ui"))[1], /id="agent-ada"/);

  await second.stop();
  const third = await startDashboard(user, ["--new-link", "--port", new URL(first.url).port]);
  assert.deepEqual([(await third.get(first.url))[0], (await third.get("ui"))[0]], [403, 200]);
});

Deno.test("tincan dashboard shows home and a room with no relay, and writes in them", async () => {
  await using user = account();
  await user.ok(["send", "--room", ".", "--to", "bo", "--from", "ada", "--body", "look at this"]);
  await using session = await connectMcp(user, ["--app", "gemini"]);
  const { url, get } = await startDashboard(user);
  assert.match(url, /home\/ui$/);
  assert.match((await get("ui"))[1], /href="..\/room\/ui".*1 within reach.*id="agent-gemini\//s);
  const [, room] = await get("../room/ui");
  assert.match(room, /look at this.*tincan recv --as bo/s);
  assert.doesNotMatch(room, /Invite an agent/);

  const post = (path, fields) => get(path, { method: "POST", body: formOf(fields), ...FROM_PAGE });
  assert.equal((await post("ui/send", { to: "@all", body: "hello, all" }))[0], 200);
  assert.match(await session.text("check_inbox"), /@owner.*hello, all/s);
  assert.match((await post("ui/send", { to: "gemni", body: "x" })).join(), /^400.*nobody here/);
  await post("../room/ui/send", { to: "bo", body: "from the page", kind: "notify" });
  assert.match(await user.ok(["inbox", "--as", "bo"]), /from the page/);
});

Deno.test("an ask from the page starts a run at home, which Stop ends", async () => {
  await using shop = await workshop([onRequest("hang", { hang: "deaf" })]);
  const { get } = await startDashboard(shop);
  assert.match((await get("ui?write"))[1], /<option value="acp\/billing">/);
  const post = (path, body) => get(path, { method: "POST", body, ...FROM_PAGE });
  const { go } = JSON.parse((await post("ui/send", formOf({ to: shop.address, body: "hang" })))[1]);
  await shop.prompted(1);
  const [stop] = (await get(`ui${go}`))[1].match(/ui\/requests\/\w+\/stop/);
  assert.equal((await post(stop, "{}"))[0], 200);
  await shop.logAfter(stop.split("/")[2]);
  assert.deepEqual(shop.running(), []);
  assert.match((await get(`ui${go}`))[1], /A run of .* started.*Cancelled by.*The run ended/s);
});
