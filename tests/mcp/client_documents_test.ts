import assert from "node:assert/strict";
import { get } from "node:http";
import { isIP } from "node:net";
import { HOUR, MINUTE, SECOND } from "../../protocol/duration.ts";
import { gatewayOnTeam, REDIRECT } from "../support/gateway.ts";
import { eventually } from "../support/scratch.ts";

const CLIENT = "https://app.example/client.json";
const PUBLIC = "11.0.0.1";
const described = (more) =>
  Response.json({ client_id: CLIENT, redirect_uris: [REDIRECT], ...more });

/** Whichever address the gateway picks is only noted: every request goes to a server of ours. */
async function teamWithSite() {
  const site = { addresses: [PUBLIC], dialled: [], lookups: 0, answer: () => described() };
  const server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    (request) => site.answer(request),
  );
  const team = await gatewayOnTeam({
    async lookup(name) {
      site.lookups++;
      const found = isIP(name) ? [name] : await site.addresses;
      return found.map((address) => ({ address, family: isIP(address) }));
    },
    get(url, { lookup, ...options }) {
      lookup(url.hostname, {}, (_, address) => site.dialled.push(address));
      return get(`http://127.0.0.1:${server.addr.port}${url.pathname}`, options);
    },
  });
  team.request.client_id = CLIENT;
  return {
    site,
    team,
    page: (more) => team.call(`/authorize?${new URLSearchParams({ ...team.request, ...more })}`),
    async [Symbol.asyncDispose]() {
      await team[Symbol.asyncDispose]();
      await server.shutdown();
    },
  };
}

function assertFault({ status, text }, reason) {
  assert.equal(status, 400);
  assert.match(text, reason);
}

Deno.test("an app logs in by its document's URL, and stays in when the document is gone", async () => {
  await using all = await teamWithSite();
  const { site, team, page } = all;
  site.answer = () =>
    described({
      redirect_uris: ["app://cb", "not a URL", "http://localhost/cb", REDIRECT],
      token_endpoint_auth_method: "private_key_jwt",
      token_endpoint_auth_methods_supported: ["none", "private_key_jwt"],
    });
  assert.equal((await page({ redirect_uri: "http://localhost:5555/cb" })).status, 200);
  assertFault(await page({ redirect_uri: `${REDIRECT}/more` }), /not registered/);
  assertFault(await page({ redirect_uri: "app://cb" }), /must be https/);
  const code = await team.authorize(await team.newCode());
  const { refresh_token } = (await team.redeem(code, { client_id: CLIENT })).body;
  assert.deepEqual([site.lookups, site.dialled], [1, [PUBLIC]]);

  site.addresses = [];
  await team.clock.jump(2 * HOUR);
  const other = await team.refresh(refresh_token, { client_id: `${CLIENT}2` });
  assert.equal(other.body.error, "invalid_grant");
  const { access_token } = (await team.refresh(refresh_token, { client_id: CLIENT })).body;
  assert.equal((await team.tool(access_token, "list_agents")).status, 200);
});

Deno.test("no document is fetched from a private address, or by any but a plain HTTPS URL", async () => {
  await using all = await teamWithSite();
  const { site, team, page } = all;
  const v4 = "0.0.0.0 127.0.0.2 10.1.2.3 172.16.0.9 192.168.7.7 100.64.0.9 169.254.7.7 " +
    "198.18.0.1 192.0.2.1 224.0.0.9 255.255.255.255";
  const v6 = ":: ::1 ::7f00:1 ::ffff:10.1.2.3 64:ff9b::a01:203 2002:a01:203:: fd7a:115c:a1e0::9 " +
    "fe80::9 fec0::9 ff02::9";
  for (const address of `${v4} ${v6}`.split(" ")) {
    site.addresses = [PUBLIC, address];
    assertFault(await page(), /not found at a public address/);
    const { href } = new URL(`https://${isIP(address) === 6 ? `[${address}]` : address}/c`);
    assertFault(await page({ client_id: href }), /not found at a public address/);
    await team.clock.jump(10 * SECOND);
  }
  site.addresses = [PUBLIC];
  for (
    const client_id of [
      "http://app.example/c",
      "https://app.example/",
      "https://me@app.example/c",
      "https://app.example/c#x",
      "https://app.example/a/../c",
      "https://0x7f.1/c",
    ]
  ) assertFault(await page({ client_id }), /not registered/);
  assert.deepEqual(site.dialled, []);
  site.addresses = ["2a00::1", PUBLIC];
  assert.equal((await page()).status, 200);
});

Deno.test("a wrong, large, moved or slow document is refused with the reason, and not kept", async () => {
  await using all = await teamWithSite();
  const { site, team, page } = all;
  const cases = [
    [() => described({ client_id: `${CLIENT}2` }), /not its own URL/],
    [() => described({ redirect_uris: REDIRECT }), /not JSON with/],
    [() => new Response("<html>"), /not JSON with/],
    [() => described({ token_endpoint_auth_method: "client_secret_post" }), /does not offer/],
    [() => described({ client_name: "x".repeat(17_000) }), /over 16 KB/],
    [() => new Response(null, { status: 302, headers: { Location: "/other" } }), /was 302/],
  ];
  for (const [answer, reason] of cases) {
    site.answer = answer;
    assertFault(await page(), reason);
  }
  assert.equal(site.dialled.length, cases.length);

  let asked;
  site.answer = (request) => {
    asked = request;
    return new Response(new ReadableStream({ start: (body) => body.enqueue(Uint8Array.of(32)) }));
  };
  const slow = page();
  await eventually(() => asked);
  await team.clock.jump(5 * SECOND);
  assertFault(await slow, /did not arrive within 5/);
  await eventually(() => asked.signal.aborted);
  site.answer = () => described();
  assert.equal((await page()).status, 200);
});

Deno.test("documents are kept an hour at most, and a flood of others is not fetched", async () => {
  await using all = await teamWithSite();
  const { site, team, page } = all;
  site.answer = () =>
    new Response(described().body, { headers: { "Cache-Control": "max-age=86400" } });
  await page();
  await team.clock.jump(HOUR - MINUTE);
  await Promise.all(Array.from({ length: 30 }, (_, n) => page({ client_id: CLIENT + n })));
  assertFault(await page({ client_id: `${CLIENT}x` }), /too many/);
  assert.deepEqual([(await page()).status, site.lookups], [200, 21]);
  await team.clock.jump(MINUTE);
  assert.deepEqual([(await page()).status, site.lookups], [200, 22]);
});
