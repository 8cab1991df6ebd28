/** What the target of a request can do with it. */
import { checkBodySize } from "../../protocol/body_size.ts";
import { refuse } from "../../protocol/refusals.ts";
import { type AgentRequest, isOpen, type Reply, type ReplyDraft } from "../../protocol/wire.ts";
import { attachmentIds, carry, startRetention } from "../attachments/carrying.ts";
import { type Mailbox, record } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import type { Claimant, RequestRow } from "../store/request_table.ts";
import { writeAs } from "../team/identify.ts";
import { answer } from "./transitions.ts";
import { replyView, requestView } from "./views.ts";

/** Starts or restarts the claim lease. With a taker, only if no other poll has had it since. */
export function claim(
  mailbox: Mailbox,
  agent: Agent,
  id: string,
  claimant: Claimant,
): Promise<AgentRequest> {
  const { store, clock, policy } = mailbox;
  return writeAs(mailbox, agent, () => {
    const request = addressedTo(mailbox, agent, id);
    const now = clock.now();
    if (!store.requests.claim(request.seq, claimant, now, now + policy.claimLeaseMs)) {
      if (!isOpen(request.status)) throw refuse.wrongState(request.status);
      throw request.expires_at <= now ? refuse.tooOldToClaim() : refuse.taken();
    }
    // A notify never ends, so its files would otherwise be kept for ever.
    if (request.kind === "notify") startRetention(mailbox, request.id);
    record(mailbox, "claimed", { actor: agent.name, request });
    return requestView(store, request);
  });
}

/** Ends the request with a reply. Repeating the same reply changes nothing and succeeds. */
export function reply(
  mailbox: Mailbox,
  agent: Agent,
  id: string,
  draft: ReplyDraft,
): Promise<Reply> {
  const { store } = mailbox;
  const { body, status = "answered" } = draft;
  const files = attachmentIds(draft);
  checkBodySize(body);
  return writeAs(mailbox, agent, () => {
    const request = addressedTo(mailbox, agent, id);
    if (!isOpen(request.status)) {
      const earlier = replyView(store, request);
      const isSame = earlier?.status === status && earlier.body === body &&
        attachmentIds(earlier).join() === files.join();
      if (isSame) return earlier;
      throw refuse.wrongState(request.status);
    }
    carry(store, agent, files, request.id);
    answer(
      mailbox,
      request,
      status,
      { body, attachments: files.join(), extras: draft.extras },
      agent.name,
    );
    return replyView(store, { ...request, status })!;
  });
}

function addressedTo({ store }: Mailbox, agent: Agent, id: string): RequestRow {
  const request = store.requests.withId(id);
  if (!request) throw refuse.noSuchRequest();
  if (request.target_id === agent.id) return request;
  throw refuse.notAllowed(
    `you are ${agent.name}, and only a request's target can take or answer it`,
  );
}
