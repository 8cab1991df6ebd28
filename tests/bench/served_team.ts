/** A relay process on loopback TCP, and agents that use the product's own client on it. */
import assert from "node:assert/strict";
import { systemClock } from "../../host/async.ts";
import { newKey } from "../../host/random.ts";
import { socketAddress } from "../../client/address.ts";
import { connect } from "../../client/connect.ts";
import { HttpClient } from "../../client/http/http_client.ts";
import { ask } from "../../client/operations/ask.ts";
import { takeMail } from "../../client/operations/take_mail.ts";
import { fakeTailscale, node } from "../support/fake_tailscale.ts";
import { account, TINCAN } from "../support/processes.ts";
import { body } from "./measuring.ts";

const PATIENCE_MS = 600_000;

/** Keeps an agent in a long poll, answering each request with its own text, as a service would. */
export async function answerAll(session, signal, work = () => {}) {
  const taker = newKey();
  const nextPoll = () => ({ taker, until: session.clock.now() + PATIENCE_MS, signal, budget: 1 });
  try {
    while (true) {
      const { requests: [request] } = await takeMail(session, nextPoll(), work);
      if (!request) continue;
      await session.client.reply(request.id, { body: request.body }, { thenPoll: nextPoll() });
    }
  } catch (error) {
    assert.ok(signal.aborted, error);
  }
}

export async function servedTeam(dir, tincan = TINCAN) {
  await using stack = new AsyncDisposableStack();
  const user = stack.use(account());
  const socket = user.env.TINCAN_TAILSCALE_SOCKET;
  stack.use(fakeTailscale({ socket, nodes: { "127.0.0.1": node("laptop") } }));
  // The log goes to a file, as a service's does, so that reading it costs the clients nothing.
  const relay = user.spawn([
    ...["sh", "-c", 'exec "$@" 2>relay.log', "sh", ...tincan, "relay", "--state-dir", dir],
    ...["--listen", "127.0.0.1", "--port", "0", "--rate-limit", "0"],
  ]);
  const port = (await relay.says(/ready at \S+:(\d+)/))[1];
  stack.defer(() => relay.stop());
  const admin = connect({ relay: socketAddress(`${dir}/admin.sock`) });
  const stop = new AbortController();
  const working = [];
  stack.defer(() => (stop.abort(), Promise.all(working)));

  const lastAsks = new Map();
  stack.defer(() => Promise.all(lastAsks.values()));

  async function join(agent) {
    const { code } = await admin.call("POST", "/v1/admin/invite", { json: { name: agent } });
    const client = new HttpClient(connect({ relay: `http://127.0.0.1:${port}` }, agent));
    client.connection.options.session = newKey();
    await client.join(code);
    return { agent, client, clock: systemClock, warn: assert.fail };
  }

  const keepAnswering = (session) => working.push(answerAll(session, stop.signal));

  /** Gives a function that makes one round trip. */
  async function pair(n) {
    const [asker, worker] = [await join(`asker-${n}`), await join(`worker-${n}`)];
    keepAnswering(worker);
    return async () => {
      const draft = { to: [worker.agent], body: body(), key: newKey() };
      // As with the MCP tool, the asker goes on once it is shown the reply, and the ack follows.
      const shown = Promise.withResolvers();
      const asked = ask(asker, draft, { waitMs: PATIENCE_MS }, shown.resolve);
      lastAsks.set(n, asked);
      const { reply } = await shown.promise;
      await new Promise(setImmediate);
      assert.equal(reply.body, draft.body);
    };
  }

  return Object.assign(stack.move(), { pid: relay.child.pid, join, keepAnswering, pair });
}
