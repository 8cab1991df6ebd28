import assert from "node:assert/strict";
import { localTeam } from "../support/processes.ts";
import { eventually } from "../support/scratch.ts";
import { writeWakeSettings } from "../support/team.ts";

/** A loopback server that keeps what it is sent, and answers as `answer` says. */
function receiver(answer) {
  const got = [];
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    const [bytes, headers] = [await request.bytes(), request.headers];
    const json = JSON.parse(new TextDecoder().decode(bytes));
    got.push({ path: new URL(request.url).pathname, headers, bytes, json });
    return answer(got.at(-1));
  });
  const url = `http://127.0.0.1:${server.addr.port}`;
  return { url, got, [Symbol.asyncDispose]: () => server.shutdown() };
}

/** Checks GitHub's signature scheme with Web Crypto, which the relay does not use. */
async function isSigned({ headers, bytes }, secret) {
  const algorithm = { name: "HMAC", hash: "SHA-256" };
  const key = await crypto.subtle.importKey("raw", Buffer.from(secret), algorithm, false, [
    "verify",
  ]);
  const [, hex] = headers.get("X-Hub-Signature-256").match(/^sha256=([0-9a-f]{64})$/);
  return await crypto.subtle.verify("HMAC", key, Uint8Array.fromHex(hex), bytes);
}

Deno.test("a running relay picks up wake.json, and wakes with a signed webhook", async () => {
  await using hermes = receiver(async (wake) =>
    new Response("{}", { status: await isSigned(wake, "sécret") ? 202 : 401 })
  );
  await using user = await localTeam();
  writeWakeSettings(user.stateDir, {
    bo: { method: "webhook", url: hermes.url, hmac_secret: "sécret" },
  });
  await user.ok(["ask", "bo", "x", "--wait", "0"]);
  await user.relay.says(/ woke /);
  const [{ json }] = hermes.got;
  assert.deepEqual(json, { source: "agent-tincan", message: json.text, text: json.text });
  assert.match(
    await user.ok(["agents"]),
    /bo .*wake=webhook .*1 waiting, oldest sent .*; woken .* \(HTTP 202\), has not polled since/,
  );
  await user.ok(["inbox", "--agent", "bo"]);
  await eventually(async () => /has polled since/.test(await user.ok(["agents"])));
});

Deno.test("wake test sends OpenClaw's and AgentMail's formats, and shows the answer", async () => {
  await using server = receiver(() => Response.json({ ok: true, runId: "r1" }));
  await using user = await localTeam();
  writeWakeSettings(user.stateDir, {
    ada: {
      method: "webhook",
      format: "openclaw",
      url: `${server.url}/hooks/agent`,
      bearer_token: "tok",
    },
    bo: {
      method: "email",
      email_to: "bo@example.com",
      agentmail_inbox: "relay@example.com",
      agentmail_key: "key",
      agentmail_url: `${server.url}/`,
    },
  });
  assert.match(await user.ok(["wake", "test", "ada"]), /accepted: HTTP 200\n.*"runId":"r1"/);
  await user.ok(["wake", "test", "bo"]);

  const [claw, mail] = server.got;
  assert.deepEqual([claw.headers.get("Authorization"), claw.json.deliver], ["Bearer tok", false]);
  assert.deepEqual(
    [mail.path, mail.headers.get("Authorization"), mail.json.to, mail.json.subject],
    [
      "/v0/inboxes/relay%40example.com/messages/send",
      "Bearer key",
      "bo@example.com",
      "Agent Tincan: requests waiting",
    ],
  );
  assert.match(mail.headers.get("Idempotency-Key"), /^[A-Za-z0-9._~-]{1,256}$/);
});

Deno.test("an ignored, refused or redirected wake has failed, and no secret is shown", async () => {
  const answers = [];
  await using server = receiver((wake) => answers.shift()(wake));
  await using user = await localTeam();
  await user.fails(["wake", "test", "bo"], /sends bo no wakes.*tincan wake set/);
  const url = `${server.url}/hunter2-path`;
  writeWakeSettings(user.stateDir, { bo: { method: "webhook", url, bearer_token: "hunter2" } });
  for (
    const [answer, expected] of [
      [() => Response.json({ status: "ignored" }), /failed: HTTP 200 but ignored/],
      [
        ({ headers }) => new Response(headers.get("Authorization"), { status: 401 }),
        /check the token/,
      ],
      [() => Response.redirect(`${server.url}/elsewhere`, 307), /redirects are not followed/],
    ]
  ) {
    answers.push(answer);
    const { code, stdout } = await user.run(["wake", "test", "bo"]);
    assert.match(stdout, expected);
    assert.deepEqual([code, stdout.includes("hunter2")], [1, false]);
  }
  assert.equal(server.got.length, 3);
  assert.match(await user.ok(["agents", "--agent", "ada"]), /wake FAILED .*HTTP 307/);
  assert.doesNotMatch(user.relay.stderr, /hunter2/);
});
