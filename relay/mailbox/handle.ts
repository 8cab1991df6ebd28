/** What the target of a request can do with it. */
import { checkBodySize } from "../../protocol/body_size.ts";
import { refuse } from "../../protocol/refusals.ts";
import { type AgentRequest, isOpen, type Reply, type ReplyDraft } from "../../protocol/wire.ts";
import { attachmentIds, carry, startRetention } from "../attachments/carrying.ts";
import { mailTopic, outcomeTopic } from "../bell.ts";
import { type Engine, record, ring } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import { REPLY_TEXT } from "../store/message_table.ts";
import type { Claimant, RequestRow } from "../store/request_table.ts";
import { writeAs } from "../team/identify.ts";
import { replyView, requestView } from "./views.ts";

/** Starts or restarts the claim lease. With a taker, only if no other poll has had it since. */
export function claim(
  engine: Engine,
  agent: Agent,
  id: string,
  claimant: Claimant,
): Promise<AgentRequest> {
  const { store, clock, policy } = engine;
  return writeAs(engine, agent, () => {
    const request = addressedTo(engine, agent, id);
    const now = clock.now();
    if (!store.requests.claim(request.seq, claimant, now, now + policy.claimLeaseMs)) {
      if (!isOpen(request.status)) throw refuse.wrongState(request.status);
      throw request.expires_at <= now ? refuse.tooOldToClaim() : refuse.taken();
    }
    // A notify never ends, so its files would otherwise be kept for ever.
    if (request.kind === "notify") startRetention(engine, request.id);
    record(engine, "claimed", { actor: agent.name, request });
    return requestView(store, request);
  });
}

/** Ends the request with a reply. Repeating the same reply changes nothing and succeeds. */
export function reply(engine: Engine, agent: Agent, id: string, draft: ReplyDraft): Promise<Reply> {
  const { store, clock } = engine;
  const { body, status = "answered" } = draft;
  const files = attachmentIds(draft);
  checkBodySize(body);
  return writeAs(engine, agent, () => {
    const request = addressedTo(engine, agent, id);
    if (!isOpen(request.status)) {
      const earlier = replyView(store, request);
      const isSame = earlier?.status === status && earlier.body === body &&
        attachmentIds(earlier).join() === files.join();
      if (isSame) return earlier;
      throw refuse.wrongState(request.status);
    }
    carry(store, agent, files, request.id);
    startRetention(engine, request.id);
    store.messages.put(request.seq, REPLY_TEXT, {
      body,
      attachments: files.join(),
      created_at: clock.now(),
    });
    const event = record(engine, "replied", { actor: agent.name, request, detail: { status } });
    store.requests.finish(request.seq, status, event);
    ring(engine, outcomeTopic(request.id));
    ring(engine, mailTopic(request.sender_id));
    return replyView(store, { ...request, status })!;
  });
}

function addressedTo({ store }: Engine, agent: Agent, id: string): RequestRow {
  const request = store.requests.withId(id);
  if (!request) throw refuse.noSuchRequest();
  if (request.target_id === agent.id) return request;
  throw refuse.notAllowed(
    `you are ${agent.name}, and only a request's target can take or answer it`,
  );
}
