import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import { closeIdle, plainFetch } from "../../host/plain_http.ts";
import { isConnectFailure } from "../../client/http/failures.ts";
import { eventually } from "../support/scratch.ts";

const GET = { method: "GET", headers: {} };
const CLOSE = Symbol("close");

/** A server that gives each call the next of those answers, one byte at a time. */
function serverOf(...answers) {
  const listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const seen = { requests: [], opened: 0, closed: 0 };
  async function serve(connection) {
    using _ = connection;
    const buffer = new Uint8Array(4096);
    for (let size; (size = await connection.read(buffer));) {
      seen.requests.push(new TextDecoder().decode(buffer.subarray(0, size)));
      for (const byte of Buffer.from(answers.shift())) await connection.write(Uint8Array.of(byte));
      if (answers[0] === CLOSE) return void answers.shift();
    }
    seen.closed++;
  }
  const serving = Array.fromAsync(listener, (connection) => {
    seen.opened++;
    return { served: serve(connection) };
  });
  return Object.assign(seen, {
    url: new URL(`http://127.0.0.1:${listener.addr.port}/a b?c=d`),
    async [Symbol.asyncDispose]() {
      closeIdle();
      listener.close();
      await Promise.all((await serving).map(({ served }) => served));
    },
  });
}

const sized = (text) =>
  `HTTP/1.1 200 OK\r\nContent-Length: ${Buffer.byteLength(text)}\r\n\r\n${text}`;
const CHUNKED = "HTTP/1.1 404 Not Found\r\nTransfer-Encoding: chunked\r\nX-Why:  none \r\n\r\n";

Deno.test("each kind of body is read whole, over one connection while it stays open", async () => {
  await using server = serverOf(
    sized("é ✓"),
    `${CHUNKED}3;x=y\r\none\r\nb\r\n\r\nand seven\r\n0\r\nTrailer: 1\r\n\r\n`,
    "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n",
    "HTTP/1.0 200 OK\r\n\r\nto the end",
    CLOSE,
    sized(""),
  );
  const post = { method: "POST", headers: { "X-Agent": "ada" }, body: "é" };
  assert.equal(await (await plainFetch(server.url, post)).text(), "é ✓");
  assert.equal(
    server.requests[0],
    `POST /a%20b?c=d HTTP/1.1\r\nHost: ${server.url.host}\r\nX-Agent: ada\r\nContent-Length: 2\r\n\r\né`,
  );
  const { ok, status, headers, body } = await plainFetch(server.url, GET);
  assert.deepEqual([ok, status, headers.get("x-WHY"), headers.get("other")], [
    false,
    404,
    "none",
    null,
  ]);
  assert.equal(await new Response(body).text(), "one\r\nand seven");
  for (const text of ["", "to the end", ""]) {
    assert.equal(await (await plainFetch(server.url, GET)).text(), text);
  }
  assert.equal(server.opened, 2);
});

Deno.test("a connection that has been idle is not trusted with a call", async () => {
  await using server = serverOf(sized("a"), CLOSE, sized("b"));
  await (await plainFetch(server.url, GET)).text();
  await pause(150);
  assert.equal(await (await plainFetch(server.url, GET)).text(), "b");
});

Deno.test("an answer that is cut short or malformed fails, and not as a failure to connect", async () => {
  const cases = [
    ["", /closed before/],
    [sized("whole").slice(0, -1), /closed before/],
    [`${CHUNKED}3\r\none\r\n`, /closed before/],
    [`${CHUNKED}zz\r\n`, /not HTTP/],
    ["HTTP/1.1 200 OK\r\nContent-Length: many\r\n\r\n", /not HTTP/],
    ["SSH-2.0\r\n", /not HTTP/],
  ];
  for (const [answer, why] of cases) {
    await using server = serverOf(answer, CLOSE);
    const reading = plainFetch(server.url, GET).then((response) => response.text());
    await assert.rejects(reading, (error) => why.test(error.message) && !isConnectFailure(error));
  }
  await assert.rejects(
    plainFetch(new URL("http://127.0.0.1"), GET, "/none.sock"),
    isConnectFailure,
  );
});

Deno.test("aborting a call, or cancelling its body, closes its connection", async () => {
  await using server = serverOf("", CHUNKED);
  const leaving = new AbortController();
  const call = plainFetch(server.url, { ...GET, signal: leaving.signal });
  await eventually(() => server.requests.length === 1);
  leaving.abort(new Error("timed out"));
  await assert.rejects(call, /timed out/);

  const reader = (await plainFetch(server.url, GET)).body.getReader();
  const reading = reader.read();
  await reader.cancel();
  assert.equal((await reading).done, true);
  await eventually(() => server.closed === 2);
});
