/** One turn of an agent that speaks the Agent Client Protocol. */
import * as acp from "@agentclientprotocol/sdk";
import { SECOND } from "../../../protocol/duration.ts";
import { explain, TincanError } from "../../../protocol/errors.ts";
import { onAbort, sleep, systemClock, within } from "../../../host/async.ts";
import { warn } from "../../../host/cli/terminal.ts";
import { exists, tempFolder } from "../../../host/files.ts";
import { join } from "../../../host/pathname.ts";
import { MCP_SERVER_NAME } from "../../setup/mcp_entry.ts";
import { lacksTools } from "../headless.ts";
import type { AppProcess, Turn, TurnEnd } from "../run_support.ts";
import { Bounds } from "./bounds.ts";
import { type Action, actionOf, isWithin, stepText } from "./tool_calls.ts";

/** What is particular to one agent. */
export interface AcpAgent {
  label: string;
  /** How its user signs in, as it would follow "To fix it,". */
  signIn: string;
  /** Starts it so that it asks before it acts. Its settings for this turn can go in `scratch`. */
  launch(turn: Turn, scratch: string): Launch;
  /** Of the modes that it offers, the one in which it asks. */
  mode(offered: string[], current: string): string | undefined;
  /** Adds what it says about a tool call outside the standard fields. */
  action?(action: Action, call: acp.ToolCallUpdate): Action;
  /** It may act without asking, name no paths, and start a server only when it needs a tool. */
  isUnknown?: true;
  /** A refusal ends its turn, before the model can say so. */
  stopsAtRefusal?: true;
  /** Resuming an unknown id succeeds, and loading one gives no modes. */
  hidesUnknownId?: true;
}

interface Launch {
  command: string[];
  env?: Record<string, string>;
  /** Throws if, with its session open, it would act without asking. */
  check?(): void;
}

type Session = acp.LoadSessionResponse & { sessionId: string };

/** Its promise resolves when it is cancelled. */
interface Prompt extends PromiseWithResolvers<undefined> {
  sessionId: string;
  isCancelled?: true;
  /** A step of it was refused. */
  isRefused?: true;
}

const { agent: AGENT, client: CLIENT } = acp.methods;
const AUTH_REQUIRED = -32000;
/** Some agents report it as any other error. */
const SIGNED_OUT =
  /no LLM provider|not (logged|signed) in|(invalid|incorrect|missing) API.key|API key (is )?(missing|not valid)|unauthorized/i;
const START_LIMIT_MS = 120 * SECOND;
const TOOLS_LIMIT_MS = 30 * SECOND;
/** For the last output of an agent that has exited. */
const EXIT_GRACE_MS = SECOND;
/** For the exit code of one whose output has ended, which comes once its children have been ended. */
const EXIT_CODE_MS = 15 * SECOND;
/** A step that an unknown agent has not asked about by then is under way. */
const ASKING_MS = SECOND / 2;
const MOST_REFUSALS = 10;

export async function acpTurn(app: AcpAgent, given: Turn): Promise<TurnEnd> {
  using cleanup = new DisposableStack();
  const scratch = cleanup.use(tempFolder({ prefix: "tincan-acp-" }));
  const readyFile = join(scratch.path, "tools-ready");
  const server = { ...given.server, env: { ...given.server.env, TINCAN_READY_FILE: readyFile } };
  const turn = { ...given, server };
  const bounds = await Bounds.of(turn);
  const { command, env, check } = app.launch(turn, scratch.path);
  // Otherwise `git status` rewrites the index, and `git commit` may wait for an editor.
  const child = turn.spawn(command, { GIT_OPTIONAL_LOCKS: "0", GIT_EDITOR: "true", ...env });
  // The agent uses those files until it has been ended, which is after the turn.
  const later = cleanup.move();
  child.exitCode.then(() => later.dispose())
    .catch((error) => warn(`could not remove ${scratch.path}: ${explain(error)}`));
  const end = await new AcpClient(app, turn, bounds, child).takeTurn(async (closed) => {
    check?.();
    if (app.isUnknown) return;
    const giveUpAt = performance.now() + TOOLS_LIMIT_MS;
    while (!exists(readyFile)) {
      closed.throwIfAborted();
      if (performance.now() > giveUpAt) throw new TincanError(lacksTools(app.label));
      await sleep(systemClock, 50, closed);
    }
  });
  if (exists(readyFile) || end.exitCode !== 0 || end.cannotResume) return end;
  return { ...end, lastWords: `${end.lastWords}\n(It never loaded tincan's tools.)`.trim() };
}

const wordsOf = ({ message, data }: acp.RequestError): string =>
  data ? `${message} ${JSON.stringify(data)}` : message;

const isSignedOut = (error: acp.RequestError): boolean =>
  error.code === AUTH_REQUIRED || SIGNED_OUT.test(wordsOf(error));

class AcpClient {
  readonly #connection: acp.ClientConnection;
  /** What is known of each tool call. A request for permission may give only its id. */
  readonly #calls = new Map<string, acp.ToolCallUpdate & { isDecided?: true }>();
  /** Urgent texts for the next prompt, and those in a prompt that the model has yet to act on. */
  #urgent: { text: string; settle(arrived: boolean): void }[] = [];
  /** Present during a prompt. Outside one, updates are a replay of the past. */
  #prompt?: Prompt;
  #lastStep = "";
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

  /** The prompt waits for `ready`, which is called once the session is open. */
  async takeTurn(ready: (closed: AbortSignal) => Promise<void>): Promise<TurnEnd> {
    const { turn, child, app } = this;
    const forget = onAbort(turn.signal, () => this.#cancel());
    // A killed agent's pipes stay open if one of its children inherited them.
    child.exitCode.then(() => within(EXIT_GRACE_MS, this.#connection.closed))
      .then(() => this.#connection.close());
    try {
      const session = await within(START_LIMIT_MS, this.#open());
      if (session === "forgotten") return { exitCode: 0, lastWords: "", cannotResume: true };
      if (!session) {
        throw new TincanError(`${app.label} did not answer over ACP. Check its command by hand`);
      }
      await this.#setMode(session);
      await ready(this.#connection.signal);
      turn.onConversation(session.sessionId);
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
    const canResume = can?.sessionCapabilities?.resume && !this.app.hidesUnknownId;
    if (!canResume && !can?.loadSession) return "forgotten";
    try {
      const method = canResume ? AGENT.session.resume : AGENT.session.load;
      const state = await agent.request<acp.LoadSessionResponse>(method, { ...place, sessionId });
      return this.app.hidesUnknownId && !state?.modes ? "forgotten" : { ...state, sessionId };
    } catch (error) {
      if (error instanceof acp.RequestError && !isSignedOut(error)) return "forgotten";
      throw error;
    }
  }

  /** Even if it is in that mode by default: the user's settings, or the last turn, may change that. */
  async #setMode({ sessionId, modes, configOptions }: Session): Promise<void> {
    const { agent } = this.#connection;
    const choose = (offered: string[], current: string): string => {
      const mode = this.app.mode(offered, current);
      if (mode !== undefined) return mode;
      throw new TincanError(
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
    for (let refusals = 0; !turn.signal.aborted;) {
      const prompt: Prompt = this.#prompt = {
        sessionId,
        ...Promise.withResolvers<undefined>(),
      };
      this.#wordsAreOver = true;
      await this.#connection.agent
        .request(AGENT.session.prompt, { sessionId, prompt: [{ type: "text", text }] })
        .catch((error) => {
          // Some agents report a cancelled prompt as an error.
          if (!prompt.isCancelled || !(error instanceof acp.RequestError)) throw error;
        });
      if (!prompt.isCancelled) {
        this.#urgentArrived();
        if (!this.app.stopsAtRefusal || !prompt.isRefused || ++refusals > MOST_REFUSALS) return;
        text =
          "That step is beyond this run's access. Carry on without it, or reply that you cannot.";
        continue;
      }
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
    }
    if (update.sessionUpdate !== "tool_call" && update.sessionUpdate !== "tool_call_update") return;
    const { toolCallId: id, status } = update;
    const isNew = update.sessionUpdate === "tool_call";
    if (isNew) this.#urgentArrived();
    this.#learn(update);
    // Some of the known apps call a step in progress before they ask about it.
    const { isUnknown } = this.app;
    if (status === "completed" || isUnknown && status === "in_progress") this.#report(id);
    else if (isUnknown && isNew) {
      sleep(systemClock, ASKING_MS, this.#connection.signal).then(() => this.#report(id));
    }
    if (status === "completed" || status === "failed") this.#calls.delete(id);
  }

  #learn(update: acp.ToolCallUpdate): acp.ToolCallUpdate & { isDecided?: true } {
    this.#wordsAreOver = true;
    const call = this.#calls.getOrInsert(update.toolCallId, { toolCallId: update.toolCallId });
    const isEmpty = (value: unknown): boolean =>
      typeof (value ?? null) === "object" && Object.keys(value ?? {}).length === 0;
    const given = Object.entries(update).filter(([, value]) => !isEmpty(value));
    return Object.assign(call, Object.fromEntries(given));
  }

  #actionOf(call: acp.ToolCallUpdate): Action {
    return this.app.action?.(actionOf(call), call) ?? actionOf(call);
  }

  /** Reports a step that the agent has taken without asking. */
  #report(id: string): void {
    const call = this.#calls.get(id);
    if (!call || call.isDecided || !this.#prompt) return;
    call.isDecided = true;
    const action = this.#actionOf(call);
    // A known app has asked about any other step, though perhaps under another id.
    if (this.app.isUnknown || ["read", "search"].includes(action.kind)) this.#onStep(action);
  }

  #onStep(action: Action): void {
    if (action.kind === "tincan" || action.kind === "think") return;
    // Some apps ask twice about one step.
    const step = stepText(action, this.turn.dir);
    if (step !== this.#lastStep) this.turn.onStep(this.#lastStep = step);
  }

  async #decide(request: acp.RequestPermissionRequest): Promise<acp.RequestPermissionResponse> {
    const { turn } = this;
    const prompt = this.#prompt;
    if (!prompt || prompt.isCancelled) return { outcome: { outcome: "cancelled" } };
    const call = this.#learn(request.toolCall);
    call.isDecided = true;
    const action = this.#actionOf(call);
    const isVague = action.kind === "edit" && action.paths.length === 0 && !this.app.isUnknown;
    const find = (kind: acp.PermissionOptionKind): string | undefined =>
      request.options.find((option) => option.kind === kind)?.optionId;
    const allow = find("allow_once");
    const step = stepText(action, turn.dir);
    const command = action.kind === "execute" ? action.command : undefined;
    if (allow === undefined) turn.onRefused(step);
    const isAllowed = allow !== undefined &&
      (!isVague && isWithin(this.bounds, action) ||
        await Promise.race([turn.permit(step, command), prompt.promise]));
    if (isAllowed) this.#onStep(action);
    else prompt.isRefused = true;
    const optionId = isAllowed ? allow : find("reject_once");
    if (optionId === undefined || prompt.isCancelled) return { outcome: { outcome: "cancelled" } };
    return { outcome: { outcome: "selected", optionId } };
  }

  async #failure(error: unknown): Promise<TurnEnd> {
    const { app, child, turn } = this;
    if (error instanceof TincanError) {
      return { exitCode: 1, lastWords: "", problem: explain(error) };
    }
    if (error instanceof acp.RequestError) {
      const problem = isSignedOut(error)
        ? `${app.label} is not signed in. To fix it, ${app.signIn}`
        : this.#prompt
        ? undefined
        : `${app.label} could not open a session. Start it by hand to see why`;
      return { exitCode: 1, lastWords: wordsOf(error), problem };
    }
    if (!this.#connection.signal.aborted) throw error;
    const exitCode = await within(EXIT_CODE_MS, child.exitCode) ?? 1;
    const lastWords = this.#lastWords.trim() || child.lastErrors().trim() || explain(error);
    if (this.#prompt || turn.signal.aborted) return { exitCode, lastWords };
    const problem = `${app.label} exited with code ${exitCode} before it took a prompt. ` +
      "Check its command by hand";
    return { exitCode, lastWords, problem };
  }
}
