/**
 * A ledger's agent as a process that calls the client library. It prints its notes with a blocking
 * write, so that what it knew outlives a SIGKILL.
 */
import { hasStatus } from "../../../protocol/errors.ts";
import { heartbeat, systemClock as clock } from "../../../host/async.ts";
import { newKey } from "../../../host/random.ts";
import { catchUp } from "../../../client/catch_up.ts";
import { Connection } from "../../../client/http/connection.ts";
import { dial } from "../../../client/http/dial.ts";
import { HttpClient } from "../../../client/http/http_client.ts";
import { Multiplexer } from "../../../client/http/multiplexer.ts";
import { checkOn } from "../../../client/operations/ask.ts";
import { sendReply } from "../../../client/operations/send_reply.ts";
import { throughOutage } from "../../../client/operations/show.ts";
import { takeMail } from "../../../client/operations/take_mail.ts";
import { Outbox } from "../../../client/outbox.ts";
import { live } from "./agent_life.ts";

const job = JSON.parse(Deno.args[0]);
const { name: agent, relay, room, outboxConfig } = job;
const FOR_EVER = { until: Infinity };

const note = (entry) => Deno.stdout.writeSync(Buffer.from(`${JSON.stringify(entry)}\n`));
const contextOf = (client) => ({ agent, client, clock, warn: console.error });
const repliesIn = ({ reply, other_replies = [] }) =>
  [reply, ...other_replies].map(({ body }) => body);

/** A conflict means that an earlier life, or a lapsed lease, got there first. */
const unlessConflict = (error) => hasStatus(error, 409) ? undefined : Promise.reject(error);

async function fateOf(replying) {
  const reply = await replying.catch(unlessConflict);
  return reply ? reply.outcome ?? "replied" : "refused";
}

function teamContext(options) {
  const address = { relay };
  const connection = new Connection({
    address,
    transport: dial(address),
    multiplexer: new Multiplexer(clock),
    clock,
    agent,
    ...options,
  });
  return contextOf(new HttpClient(connection));
}

/** Replies as the `reply` tool does, but is told "kept" at the first failure, not after 15 s. */
function replyThroughOutbox() {
  const context = teamContext({ timeLimitMs: 0 });
  context.outbox = new Outbox(context, outboxConfig);
  heartbeat(() => catchUp(context), { clock, pauseMs: 100, onFailure: reportError });
  return (id, body) => fateOf(sendReply(context, { id, body, further: true, paths: [] }));
}

function onTeam({ showAsk, showReplies }) {
  const context = teamContext();
  const retry = (call) => throughOutage(context, FOR_EVER, call);
  const show = ({ requests, replies }) => {
    requests.filter(({ kind, claimed }) => kind === "ask" && claimed).forEach(showAsk);
    for (const result of replies) showReplies(result.request, repliesIn(result));
  };
  return {
    takeMail() {
      const options = { until: clock.now() + 20_000, taker: newKey() };
      return retry(() => takeMail(context, options, show));
    },
    send: async (draft) => (await retry(() => context.client.send(draft))).id,
    reply: outboxConfig
      ? replyThroughOutbox()
      : (id, body) => fateOf(retry(() => context.client.reply(id, { body }))),
  };
}

/** What the room's `ask`, `recv` and `reply` commands call. */
async function inRoom({ showAsk, showReplies }) {
  const { roomClient } = await import("../../../relay/room/room.ts");
  const { receive } = await import("../../../relay/room/receive.ts");
  const client = roomClient(room, { agent });
  const context = contextOf(client);
  return {
    takeMail: () =>
      receive(context, FOR_EVER, (ask) => Promise.resolve(showAsk(ask))).catch(unlessConflict),
    send: async (draft) => (await client.send(draft)).id,
    reply: (id, body) => fateOf(client.reply(id, { body })),
    fetchReply: (id) =>
      checkOn(context, id, FOR_EVER, (result) => showReplies(result.request, repliesIn(result))),
  };
}

await live(job, note, room ? inRoom : onTeam);
