import { BATCH_BYTES, MAX_HOLD_SECONDS } from "../../protocol/limits.ts";
import { refuse } from "../../protocol/refusals.ts";
import * as schemas from "../../protocol/schemas.ts";
import { FEATURES_HEADER, isOpen, SELF_WAKES } from "../../protocol/wire.ts";
import { ack, cancel, get } from "../mailbox/follow.ts";
import { claim, reply } from "../mailbox/handle.ts";
import type { Hold } from "../mailbox/hold.ts";
import { peek } from "../mailbox/peek.ts";
import { poll, release } from "../mailbox/poll.ts";
import { send } from "../mailbox/send.ts";
import { standingOf } from "../team/standing.ts";
import { asAgent, type Call, readJson, type Routes, validate, wholeNumber } from "./call.ts";

/** The routes by which agents exchange requests and replies. */
export function addMailRoutes(routes: Routes): void {
  routes.post("/v1/send", async (c) => {
    const agent = await asAgent(c);
    const { isRepeat, ...sent } = await send(
      c.env.engine,
      agent,
      await readJson(c, schemas.sendSchema, 413),
    );
    return c.json(sent, isRepeat ? 200 : 201);
  });

  routes.get("/v1/poll", async (c) => {
    const { engine } = c.env;
    const agent = await asAgent(c);
    const replies = c.req.query("replies") || "none";
    if (!["take", "keep", "none"].includes(replies)) {
      throw refuse.malformed("replies must be take, keep or none");
    }
    const options = {
      ...holdOf(c, "hold", MAX_HOLD_SECONDS),
      withReplies: replies !== "none",
      budget: Math.min(wholeNumber(c, "budget") ?? BATCH_BYTES, BATCH_BYTES),
      taker: takerIn(c, "taker"),
      after: wholeNumber(c, "after") ?? 0,
    };
    const features = c.req.header(FEATURES_HEADER)?.split(",").map((feature) => feature.trim()) ??
      [];
    const wake = SELF_WAKES.find((method) => method === c.req.query("wake"));
    engine.presence.polled(agent, wake, features.includes("ping"));
    using _place = engine.heldCalls.enter(agent.id, options);
    const mail = await (c.req.query("peek") === "1" ? peek : poll)(engine, agent, options);
    return mail ? c.json(mail) : c.body(null, 204);
  });

  routes.post("/v1/poll/release", async (c) => {
    const agent = await asAgent(c);
    const { taker } = await readJson(c, schemas.releaseSchema);
    return c.json({ released: await release(c.env.engine, agent, taker) });
  });

  routes.post("/v1/replies/ack", async (c) => {
    const agent = await asAgent(c);
    await ack(c.env.engine, agent, await readJson(c, schemas.ackSchema));
    return c.body(null, 204);
  });

  routes.get("/v1/requests/:id", async (c) => {
    const options = { ...holdOf(c, "wait", 0), keepUnseen: c.req.query("keep") === "1" };
    const [{ engine }, id] = [c.env, c.req.param("id")];
    const agent = await asAgent(c);
    using _place = engine.heldCalls.enter(agent.id, options);
    const result = await get(engine, agent, id, options);
    const why = isOpen(result.status)
      ? standingOf(engine, engine.store.requests.withId(id)!)
      : undefined;
    return c.json({ ...result, why });
  });

  routes.post("/v1/requests/:id/claim", async (c) => {
    const agent = await asAgent(c);
    const claimant = { taker: takerIn(c, "taker"), as: takerIn(c, "as") };
    return c.json(await claim(c.env.engine, agent, c.req.param("id"), claimant));
  });

  routes.post("/v1/requests/:id/reply", async (c) => {
    const agent = await asAgent(c);
    const draft = await readJson(c, schemas.replySchema, 413);
    return c.json(await reply(c.env.engine, agent, c.req.param("id"), draft));
  });

  routes.post("/v1/requests/:id/cancel", async (c) => {
    const id = c.req.param("id");
    await cancel(c.env.engine, await asAgent(c), id);
    return c.json({ id, status: "cancelled" });
  });
}

function holdOf(call: Call, name: string, defaultSeconds: number): Hold {
  const seconds = Math.min(wholeNumber(call, name) ?? defaultSeconds, MAX_HOLD_SECONDS);
  return { seconds, signal: call.req.raw.signal };
}

function takerIn(call: Call, name: string): string | undefined {
  return validate(schemas.takerSchema.optional(), call.req.query(name), name);
}
