/** What the sender of a request can do with it. */
import { refuse } from "../../protocol/refusals.ts";
import { isOpen, type Result } from "../../protocol/wire.ts";
import { outcomeTopic } from "../bell.ts";
import type { Mailbox } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import type { RequestRow } from "../store/request_table.ts";
import { confirm, writeAs } from "../team/identify.ts";
import { type Hold, holdFor } from "./hold.ts";
import { end } from "./transitions.ts";
import { resultView } from "./views.ts";

/** Waits for the request to end, for either party. The sender's get marks the reply seen. */
export async function get(
  mailbox: Mailbox,
  agent: Agent,
  id: string,
  options: Hold & { keepUnseen: boolean },
): Promise<Result> {
  const look = (): RequestRow => {
    confirm(mailbox, agent);
    const request = mailbox.store.requests.withId(id);
    if (request?.sender_id === agent.id || request?.target_id === agent.id) return request;
    throw refuse.noSuchRequest();
  };
  const request = await holdFor(mailbox, outcomeTopic(id), options, () => {
    const request = look();
    return isOpen(request.status) ? undefined : request;
  }) ?? look();

  const isNews = request.unseen !== null && request.sender_id === agent.id;
  if (isNews && !options.keepUnseen && !options.signal.aborted) await ack(mailbox, agent, [id]);
  return resultView(mailbox.store, request);
}

/** Marks replies seen. Ids that are unknown, another agent's or unanswered are ignored. */
export function ack(mailbox: Mailbox, agent: Agent, ids: string[]): Promise<void> {
  return writeAs(mailbox, agent, () => {
    for (const id of ids) mailbox.store.requests.markSeen(agent.id, id);
  });
}

/** Withdraws a request that its target has not claimed. */
export function cancel(mailbox: Mailbox, agent: Agent, id: string): Promise<void> {
  return writeAs(mailbox, agent, () => {
    const request = mailbox.store.requests.withId(id);
    if (!request) throw refuse.noSuchRequest();
    if (request.sender_id !== agent.id) {
      throw refuse.notAllowed(`you are ${agent.name}, and only a request's sender can cancel it`);
    }
    if (request.status !== "queued" && request.status !== "delivered") {
      throw refuse.wrongState(request.status);
    }
    end(mailbox, request, "cancelled", { actor: agent.name });
  });
}
