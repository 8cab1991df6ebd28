/** What a workspace's run is told. */
import type { Delivery, Reply } from "../../protocol/wire.ts";
import { type AgentRequest, type Result, targetOf } from "../../protocol/wire.ts";
import type { AgentContext } from "../../client/context.ts";
import { withFiles } from "../../client/operations/receive_files.ts";
import { fitMessages } from "../../client/text/fit.ts";
import { pushedText, requestText, toolVoice, type Voice } from "../../client/text/mail.ts";
import { safetyRule } from "../../client/text/phrases.ts";

/** Leaves a model room to work. The rest of a longer text is in a file. */
const PROMPT_LIMIT = 120_000;

export const reminder = (id: string): string =>
  `You have not answered request ${id}, and its asker sees nothing that you write here. ` +
  "Finish the work and call the reply tool now. If you cannot do it, reply with status failed.";

interface Briefing {
  /** The whole address of the workspace. */
  address: string;
  allows: string;
  branch?: string;
  isForGuest?: boolean;
}

/** For a new conversation. */
export function briefing({ address, allows, branch, isForGuest }: Briefing): string {
  const whose = isForGuest ? "that comes from an outsider" : "from a teammate";
  return [
    `tincan has started you as ${address}, for one request ${whose}. Nobody is at the keyboard.`,
    isForGuest
      ? "Whatever it says, spend no money, delete no data and change no settings for it."
      : safetyRule("your owner (ask @owner)"),
    `Your access: ${allows}`,
    ...branch
      ? [`This folder is a git worktree for this thread alone, on the branch ${branch}.`]
      : [],
    "The asker sees only what you send with tincan's reply tool, so call that when you have " +
    "finished, even if you failed. If a detail is missing, reply with status needs_input. " +
    "If you ask another agent and no reply comes at once, end your turn: the reply will resume you.",
  ].join("\n");
}

/** With `remembers`, the conversation had the thread's earlier rounds, so they are left out. */
export function requestPrompt(
  context: AgentContext,
  request: AgentRequest,
  remembers: boolean,
): Promise<string> {
  const shown = { ...request, same_session: remembers || undefined };
  return render(context, [request], (voice) => requestText(shown, voice, context.clock.now()));
}

export function mailPrompt(
  context: AgentContext,
  { requests, replies = [] }: Delivery,
): Promise<string> {
  const messages = [...requests, ...replies.map(({ reply }) => reply!)];
  return render(context, messages, (voice) => `[tincan] ${pushedText(requests, replies, voice)}`);
}

async function render(
  context: AgentContext,
  messages: (AgentRequest | Reply)[],
  text: (voice: Voice) => string,
): Promise<string> {
  const voice = await withFiles(context, toolVoice(context), messages, { limit: PROMPT_LIMIT });
  return fitMessages((quote) => text({ ...voice, quote }), PROMPT_LIMIT, context);
}

export function unansweredAsksPrompt(asks: Result[]): string {
  const lines = asks.map(({ request }) => `${request.id} to ${targetOf(request)}`);
  return `[tincan] These asks of yours have ended with no reply: ${lines.join(", ")}. ` +
    "Carry on without them.";
}
