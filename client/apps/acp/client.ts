/** One turn of an agent that speaks the Agent Client Protocol. */
import * as acp from "@agentclientprotocol/sdk";
import { SECOND } from "../../../protocol/duration.ts";
import { explain } from "../../../protocol/errors.ts";
import { onAbort, within } from "../../../host/async.ts";
import { MCP_SERVER_NAME } from "../../setup/mcp_entry.ts";
import type { AppProcess, Turn, TurnEnd } from "../run_support.ts";
import { Bounds } from "./bounds.ts";
import { type Action, actionOf, isWithin, stepText } from "./tool_calls.ts";

/** What is particular to one agent. */
export interface AcpAgent {
  label: string;
  /** How its user signs in, as it would follow "To fix it,". */
  signIn: string;
  /** Starts it so that it asks before it acts. */
  launch(turn: Turn): { command: string[]; env?: Record<string, string> };
  /** Of the modes that it offers, the one in which it asks. */
  mode(offered: string[], current: string): string | undefined;
}

type Session = acp.LoadSessionResponse & { sessionId: string };

/** Its promise resolves when it is cancelled. */
interface Prompt extends PromiseWithResolvers<undefined> {
  sessionId: string;
  isCancelled?: true;
}

const { agent: AGENT, client: CLIENT } = acp.methods;
const AUTH_REQUIRED = -32000;
const START_LIMIT_MS = 120 * SECOND;
/** For the last output of an agent that has exited, or the exit of one whose output has ended. */
const EXIT_GRACE_MS = SECOND;

/** The agent cannot work at all. The message says why, and what to do. */
class Problem extends Error {}

export async function acpTurn(app: AcpAgent, turn: Turn): Promise<TurnEnd> {
  const bounds = await Bounds.of(turn);
  const { command, env } = app.launch(turn);
  // Without it, `git status` rewrites the index.
  const child = turn.spawn(command, { GIT_OPTIONAL_LOCKS: "0", ...env });
  return await new AcpClient(app, turn, bounds, child).takeTurn();
}

class AcpClient {
  readonly #connection: acp.ClientConnection;
  /** What is known of each tool call. A request for permission may give only its id. */
  readonly #calls = new Map<string, acp.ToolCallUpdate & { step?: string }>();
  /** Urgent texts for the next prompt, and those in a prompt that the model has yet to act on. */
  #urgent: { text: string; settle(arrived: boolean): void }[] = [];
  /** Present during a prompt. Outside one, updates are a replay of the past. */
  #prompt?: Prompt;
  #lastWords = "";
  #wordsAreOver = false;

  constructor(
    private readonly app: AcpAgent,
    private readonly turn: Turn,
    private readonly bounds: Bounds,
    private readonly child: AppProcess,
  ) {
    this.#connection = acp.client({ name: "tincan" })
      .onNotification(CLIENT.session.update, ({ params }) => this.#see(params.update))
      .onRequest(CLIENT.session.requestPermission, ({ params }) => this.#decide(params))
      .connect(acp.ndJsonStream(child.stdin, child.stdout));
  }

  async takeTurn(): Promise<TurnEnd> {
    const { turn, child, app } = this;
    const forget = onAbort(turn.signal, () => this.#cancel());
    // A killed agent's pipes stay open if one of its children inherited them.
    child.exitCode.then(() => within(EXIT_GRACE_MS, this.#connection.closed))
      .then(() => this.#connection.close());
    try {
      const session = await within(START_LIMIT_MS, this.#open());
      if (session === "forgotten") return { exitCode: 0, lastWords: "", cannotResume: true };
      if (!session) {
        throw new Problem(`${app.label} did not answer over ACP. Check its command by hand`);
      }
      turn.onConversation(session.sessionId);
      await this.#setMode(session);
      await this.#converse(session.sessionId);
      return { exitCode: 0, lastWords: this.#lastWords.trim() };
    } catch (error) {
      return await this.#failure(error);
    } finally {
      forget();
      this.#prompt = undefined;
      for (const { settle } of this.#urgent) settle(false);
      this.#connection.close();
    }
  }

  async #open(): Promise<Session | "forgotten"> {
    const { agent } = this.#connection;
    const { dir: cwd, server, conversation: sessionId } = this.turn;
    const { agentCapabilities: can } = await agent.request(AGENT.initialize, {
      protocolVersion: acp.PROTOCOL_VERSION,
      clientCapabilities: {},
    });
    const env = Object.entries(server.env).map(([name, value]) => ({ name, value }));
    const place = { cwd, mcpServers: [{ ...server, name: MCP_SERVER_NAME, env }] };
    if (sessionId === undefined) return await agent.request(AGENT.session.new, place);
    const canResume = Boolean(can?.sessionCapabilities?.resume);
    if (!canResume && !can?.loadSession) return "forgotten";
    try {
      const method = canResume ? AGENT.session.resume : AGENT.session.load;
      const state = await agent.request<acp.LoadSessionResponse>(method, { ...place, sessionId });
      return { ...state, sessionId };
    } catch (error) {
      if (error instanceof acp.RequestError && error.code !== AUTH_REQUIRED) return "forgotten";
      throw error;
    }
  }

  /** Even if it is in that mode by default: the user's settings, or the last turn, may change that. */
  async #setMode({ sessionId, modes, configOptions }: Session): Promise<void> {
    const { agent } = this.#connection;
    const choose = (offered: string[], current: string): string => {
      const mode = this.app.mode(offered, current);
      if (mode !== undefined) return mode;
      throw new Problem(
        `${this.app.label} has no mode in which it is known to ask before it acts ` +
          `(it has ${offered.join(", ")}). Give the workspace another app`,
      );
    };
    const option = configOptions?.find(({ category, id }) => category === "mode" || id === "mode");
    if (modes) {
      const modeId = choose(modes.availableModes.map(({ id }) => id), modes.currentModeId);
      await agent.request(AGENT.session.setMode, { sessionId, modeId });
    } else if (option?.type === "select") {
      const offered = option.options.flatMap((one) => "group" in one ? one.options : one);
      const value = choose(offered.map(({ value }) => value), option.currentValue);
      await agent.request(AGENT.session.setConfigOption, { sessionId, configId: option.id, value });
    }
  }

  /** ACP cannot add to a prompt, so an urgent text cancels it and starts another. */
  async #converse(sessionId: string): Promise<void> {
    const { turn } = this;
    turn.onSteerable((text) =>
      new Promise((settle) => {
        if (!this.#prompt) return settle(false);
        this.#urgent.push({ text, settle });
        this.#cancel();
      })
    );
    // An agent takes a prompt that starts with a slash for one of its own commands.
    let text = turn.prompt.replace(/^\s*\//, "Message:\n$&");
    while (!turn.signal.aborted) {
      const prompt: Prompt = this.#prompt = {
        sessionId,
        ...Promise.withResolvers<undefined>(),
      };
      await this.#connection.agent
        .request(AGENT.session.prompt, { sessionId, prompt: [{ type: "text", text }] })
        .catch((error) => {
          // Some agents report a cancelled prompt as an error.
          if (!prompt.isCancelled || !(error instanceof acp.RequestError)) throw error;
        });
      if (!prompt.isCancelled) return this.#urgentArrived();
      // Some agents forget a cancelled prompt.
      text = [
        "You were interrupted by this:",
        ...this.#urgent.map(({ text }) => text),
        "With that in mind, carry on with what you were given, and repeat no step that is done:",
        turn.prompt,
      ].join("\n\n");
    }
  }

  #cancel(): void {
    const prompt = this.#prompt;
    if (!prompt) return this.#connection.close();
    prompt.isCancelled = true;
    prompt.resolve(undefined);
    this.#connection.agent.notify(AGENT.session.cancel, { sessionId: prompt.sessionId })
      .catch((error) => this.#connection.close(error));
  }

  #urgentArrived(): void {
    if (this.#prompt?.isCancelled) return;
    for (const { settle } of this.#urgent.splice(0)) settle(true);
  }

  #see(update: acp.SessionUpdate): void {
    if (!this.#prompt) return;
    if (update.sessionUpdate === "agent_message_chunk" && update.content.type === "text") {
      this.#lastWords = (this.#wordsAreOver ? "" : this.#lastWords) + update.content.text;
      this.#wordsAreOver = false;
    } else if (
      update.sessionUpdate === "tool_call" || update.sessionUpdate === "tool_call_update"
    ) {
      if (update.sessionUpdate === "tool_call") this.#urgentArrived();
      const action = this.#learn(update);
      if (update.status === "in_progress" || update.status === "completed") {
        this.#report(update.toolCallId, action);
      }
      if (update.status === "completed") this.#calls.delete(update.toolCallId);
    }
  }

  #learn(update: acp.ToolCallUpdate): Action {
    this.#wordsAreOver = true;
    const given = Object.entries(update).filter(([, value]) =>
      value !== null && value !== undefined
    );
    const call = { ...this.#calls.get(update.toolCallId), ...Object.fromEntries(given) };
    this.#calls.set(update.toolCallId, { ...call, toolCallId: update.toolCallId });
    return actionOf(this.#calls.get(update.toolCallId)!);
  }

  /** Once for each call. */
  #report(id: string, action: Action): void {
    const call = this.#calls.get(id);
    if (!call || call.step || action.kind === "tincan" || action.kind === "think") return;
    call.step = stepText(action, this.turn.dir);
    this.turn.onStep(call.step);
  }

  async #decide(request: acp.RequestPermissionRequest): Promise<acp.RequestPermissionResponse> {
    const { turn } = this;
    const prompt = this.#prompt;
    if (!prompt || prompt.isCancelled) return { outcome: { outcome: "cancelled" } };
    const action = this.#learn(request.toolCall);
    const find = (kind: acp.PermissionOptionKind): string | undefined =>
      request.options.find((option) => option.kind === kind)?.optionId;
    const allow = find("allow_once");
    // The owner must see the whole of what they approve.
    const step = turn.asksOwner && action.command
      ? `Running ${action.command}`
      : stepText(action, turn.dir);
    if (allow === undefined) turn.onRefused(step);
    const isAllowed = allow !== undefined &&
      (isWithin(this.bounds, action) || await Promise.race([turn.permit(step), prompt.promise]));
    if (isAllowed) this.#report(request.toolCall.toolCallId, action);
    const optionId = isAllowed ? allow : find("reject_once");
    if (optionId === undefined || prompt.isCancelled) return { outcome: { outcome: "cancelled" } };
    return { outcome: { outcome: "selected", optionId } };
  }

  async #failure(error: unknown): Promise<TurnEnd> {
    const { app, child, turn } = this;
    if (error instanceof Problem) return { exitCode: 1, lastWords: "", problem: error.message };
    if (error instanceof acp.RequestError) {
      const lastWords = [error.message, error.data && JSON.stringify(error.data)].join(" ").trim();
      if (error.code !== AUTH_REQUIRED) return { exitCode: 1, lastWords };
      return {
        exitCode: 1,
        lastWords,
        problem: `${app.label} is not signed in. To fix it, ${app.signIn}`,
      };
    }
    if (!this.#connection.signal.aborted) throw error;
    const exitCode = await within(EXIT_GRACE_MS, child.exitCode) ?? 1;
    const lastWords = this.#lastWords.trim() || child.lastErrors().trim() || explain(error);
    if (this.#prompt || turn.signal.aborted) return { exitCode, lastWords };
    const problem = `${app.label} exited with code ${exitCode} before it took a prompt. ` +
      "Check its command by hand";
    return { exitCode, lastWords, problem };
  }
}
