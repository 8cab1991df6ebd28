/** A webhook's receiver. It keeps each call, and answers as `respond` says. */
export function receiver() {
  const hook = { calls: [], respond: () => new Response("ok") };
  const listen = { hostname: "127.0.0.1", port: 0, onListen() {} };
  const server = Deno.serve(listen, async (request) => {
    hook.calls.push({ url: request.url, headers: request.headers, body: await request.json() });
    return hook.respond();
  });
  return Object.assign(hook, {
    url: `http://127.0.0.1:${server.addr.port}`,
    [Symbol.asyncDispose]: () => server.shutdown(),
  });
}
