import assert from "node:assert/strict";
import { within } from "../../host/async.ts";
import { fetchWithoutLookup } from "../../host/fetch_without_lookup.ts";

Deno.test("cancelling an answer hangs up, even while a read of it is waiting", async () => {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const answering = fetchWithoutLookup({ host: "127.0.0.1", port: listener.addr.port }, {});
  using server = await listener.accept();
  await server.read(new Uint8Array(4096));
  await server.write(Buffer.from("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nfirst"));
  const reader = (await answering).body.getReader();
  assert.equal(Buffer.from((await reader.read()).value).toString(), "first");
  const waiting = reader.read();
  await new Promise((resume) => setTimeout(resume, 50));
  reader.cancel();
  assert.equal((await waiting).done, true);
  assert.equal(await within(10_000, server.read(new Uint8Array(1))), null);
});
