import { SECOND } from "../../protocol/duration.ts";
import {
  BATCH_BYTES,
  FRESH_POLL_MS,
  MAX_HTTP_BODY_BYTES,
  MAX_LINGER_MS,
  MAX_POLL_SECONDS,
} from "../../protocol/limits.ts";
import { refuse } from "../../protocol/refusals.ts";
import * as schemas from "../../protocol/schemas.ts";
import { SELF_WAKES, type Sent } from "../../protocol/wire.ts";
import { ack, cancel, get } from "../mailbox/follow.ts";
import { abandon, claim, reply } from "../mailbox/handle.ts";
import type { LongPoll } from "../mailbox/long_poll.ts";
import { peek, poll, release, renew } from "../mailbox/poll.ts";
import { send } from "../mailbox/send.ts";
import {
  agentOnly,
  type Call,
  hasFeature,
  jsonBody,
  type Routes,
  validate,
  wholeNumber,
} from "./call.ts";
import { fitted } from "./response_size.ts";

const MESSAGE = { maxBytes: MAX_HTTP_BODY_BYTES, tooLargeStatus: 413 } as const;
const sendBody = jsonBody(schemas.sendSchema, MESSAGE);
const replyBody = jsonBody(schemas.replySchema, MESSAGE);

/** The routes by which agents exchange requests and replies. */
export function addMailRoutes(routes: Routes): void {
  routes.post("/v1/send", agentOnly, sendBody, async (c) => {
    const agent = c.get("agent");
    const { engine } = c.env;
    const draft = c.get("body");
    const { isRepeat, ...sent } = await send(engine, agent, draft);
    const status = isRepeat ? 200 : 201;
    const lingerMs = wholeNumber(c, "linger_ms");
    if (lingerMs === undefined) return c.json(sent, status);

    const options = { seconds: Math.min(lingerMs, MAX_LINGER_MS) / SECOND, keepUnseen: true };
    const whole = await get(engine, agent, sent.id, options);
    const { request, ...result } = fitted(c, whole, [whole]);
    return c.json<Sent>({ ...request, warning: sent.warning, result }, status);
  });

  routes.get("/v1/poll", agentOnly, async (c) => {
    const { engine } = c.env;
    const agent = c.get("agent");
    const replies = c.req.query("replies") || "none";
    if (!["take", "keep", "none"].includes(replies)) {
      throw refuse.malformed("replies must be take, keep or none");
    }
    const options = {
      ...longPollOf(c, "hold", MAX_POLL_SECONDS),
      withReplies: replies !== "none",
      budget: Math.min(wholeNumber(c, "budget") ?? BATCH_BYTES, BATCH_BYTES),
      taker: takerIn(c, "taker"),
      urgentOnly: c.req.query("urgent") === "1",
      after: wholeNumber(c, "after") ?? 0,
      claimBefore: c.req.query("claim") === "1" ? engine.clock.now() + FRESH_POLL_MS : 0,
    };
    const wake = SELF_WAKES.find((method) => method === c.req.query("wake"));
    engine.presence.polled(agent, wake, hasFeature(c, "ping"));
    using _place = engine.longPolls.enter(agent.id, options);
    const mail = await (c.req.query("peek") === "1" ? peek : poll)(engine, agent, options);
    if (wake === "wait" && options.signal?.aborted) engine.presence.left(agent);
    return mail ? c.json(fitted(c, mail, mail.replies)) : c.body(null, 204);
  });

  routes.post("/v1/poll/release", agentOnly, jsonBody(schemas.takerBodySchema), async (c) => {
    const agent = c.get("agent");
    const { taker } = c.get("body");
    return c.json({ released: await release(c.env.engine, agent, taker) });
  });

  routes.post("/v1/poll/renew", agentOnly, jsonBody(schemas.takerBodySchema), async (c) => {
    return c.json({ ids: await renew(c.env.engine, c.get("agent"), c.get("body").taker) });
  });

  routes.post("/v1/replies/ack", agentOnly, jsonBody(schemas.ackSchema), async (c) => {
    const agent = c.get("agent");
    await ack(c.env.engine, agent, c.get("body"));
    return c.body(null, 204);
  });

  routes.get("/v1/requests/:id", agentOnly, async (c) => {
    const options = { ...longPollOf(c, "wait", 0), keepUnseen: c.req.query("keep") === "1" };
    const { engine } = c.env;
    const id = c.req.param("id");
    const agent = c.get("agent");
    using _place = engine.longPolls.enter(agent.id, options);
    const result = await get(engine, agent, id, options);
    return c.json(fitted(c, result, [result]));
  });

  routes.post("/v1/requests/:id/claim", agentOnly, async (c) => {
    const agent = c.get("agent");
    const claimant = { taker: takerIn(c, "taker"), as: takerIn(c, "as") };
    return c.json(await claim(c.env.engine, agent, c.req.param("id"), claimant));
  });

  routes.post("/v1/requests/:id/reply", agentOnly, replyBody, async (c) => {
    const agent = c.get("agent");
    const draft = c.get("body");
    return c.json(await reply(c.env.engine, agent, c.req.param("id"), draft));
  });

  routes.post("/v1/requests/:id/abandon", agentOnly, jsonBody(schemas.reasonSchema), async (c) => {
    await abandon(c.env.engine, c.get("agent"), c.req.param("id"), c.get("body").reason);
    return c.body(null, 204);
  });

  routes.post("/v1/requests/:id/cancel", agentOnly, async (c) => {
    const force = c.req.query("force") === "1";
    const id = await cancel(c.env.engine, c.get("agent"), c.req.param("id"), force);
    return c.json({ id, status: "cancelled" });
  });
}

export function longPollOf(call: Call, name: string, defaultSeconds: number): LongPoll {
  const seconds = Math.min(wholeNumber(call, name) ?? defaultSeconds, MAX_POLL_SECONDS);
  return { seconds, signal: call.req.raw.signal };
}

function takerIn(call: Call, name: string): string | undefined {
  const taker = call.req.query(name);
  return taker === undefined ? undefined : validate(schemas.takerSchema, taker, name);
}
