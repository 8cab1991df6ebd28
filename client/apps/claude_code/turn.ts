/** A workspace's run of Claude Code, with `claude -p` and JSON lines in both directions. */
import { toBytes } from "../../../protocol/bytes.ts";
import { SECOND } from "../../../protocol/duration.ts";
import { sleep, systemClock } from "../../../host/async.ts";
import { tempFolder } from "../../../host/files.ts";
import { join } from "../../../host/pathname.ts";
import { MCP_SERVER_NAME } from "../../setup/mcp_entry.ts";
import { eventsOf, lacksTools, problemIn, showsRefusal } from "../headless.ts";
import { commandStep, fileStep } from "../run_steps.ts";
import type { AppProcess, RunSupport, Turn, TurnEnd } from "../run_support.ts";
import { allows, hideMountPoints, problems, settingsFor } from "./access.ts";
import { KNOWN_ERRORS, toolOptions } from "./options.ts";

interface Event {
  type?: string;
  subtype?: string;
  session_id?: string;
  uuid?: string;
  error?: string;
  message?: { content?: string | Block[] };
  mcp_servers?: Server[];
  request_id?: string;
  request?: { subtype: string; tool_name: string; input: Input; tool_use_id?: string };
  response?: { request_id: string; response?: { mcpServers?: Server[] } };
  is_error?: boolean;
  result?: string;
  errors?: string[];
  permission_denials?: { tool_name: string; tool_input: Input; tool_use_id: string }[];
}

interface Block {
  text?: string;
  /** Of a tool call. */
  id?: string;
  name?: string;
  input?: Input;
  /** Of its result. */
  tool_use_id?: string;
  content?: unknown;
}

type Input = Partial<Record<"command" | "file_path" | "notebook_path" | "path" | "host", string>>;
type Server = { name: string; status: string };

/** The others schedule work, message other sessions or change its folder. */
const TOOLS = "Bash,Read,Glob,Grep,Edit,Write,NotebookEdit,Agent,TodoWrite,WebFetch,WebSearch";

const STATUS_REQUEST = "tincan-status";
const STATUS_PAUSE_MS = 100;
/** A wrapper around `claude` may read its input to the end first. After this long, it gets that. */
const SILENCE_LIMIT_MS = 5 * SECOND;
/** Once it has been seen to answer, silence only means that the machine is busy. */
let isKnownToAnswer = false;

export const runSupport: RunSupport = {
  program: () => "claude",
  allows,
  problems,
  sessionVariables:
    /^(CLAUDECODE|CLAUDE_PROJECT_DIR|CLAUDE_CODE_(MESSAGING_\w+|SESSION_ID|CHILD_SESSION|ENTRYPOINT))$/,
  resumeCommand: (conversation) => ["claude", "--resume", conversation],
  async turn(turn) {
    const { settings, args } = await settingsFor(turn);
    // In a file, since they may hold the user's key.
    using temp = tempFolder({ prefix: "tincan-run-" });
    const settingsPath = join(temp.path, "settings.json");
    Deno.writeTextFileSync(settingsPath, JSON.stringify(settings));
    // deno-fmt-ignore
    const command = [
      "claude", "-p",
      ...turn.conversation ? ["--resume", turn.conversation] : [],
      "--input-format", "stream-json", "--output-format", "stream-json", "--verbose",
      "--replay-user-messages",
      "--restricted", "--strict-mcp-config", "--settings", settingsPath, "--tools", TOOLS,
      "--permission-mode", turn.access === "read" ? "default" : "acceptEdits",
      "--permission-prompt-tool", "stdio",
      "--add-dir", turn.dir,
      ...toolOptions(turn.server, turn.readable),
      ...args,
    ];
    // With this and --add-dir, it reads the project's CLAUDE.md although it is restricted.
    const env = {
      CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD: "1",
      ...await hideMountPoints(turn, temp.path),
    };
    return await new Conversation(turn, turn.spawn(command, env)).follow();
  },
};

class Conversation {
  /** Undefined once it is closed. */
  #stdin: WritableStreamDefaultWriter<Uint8Array> | undefined;
  #isPrompted = false;
  /** By their ids, the urgent texts that the model has yet to be given. */
  readonly #steering = new Map<string | undefined, (arrived: boolean) => void>();
  /** The tool calls that `permit` has decided, and so recorded. */
  readonly #decided = new Set<string | undefined>();
  /** By their ids, the shell commands that are running. */
  readonly #commands = new Map<string | undefined, string>();
  #lastText = "";
  #error = "";
  #lacksTools = false;

  constructor(private readonly turn: Turn, private readonly app: AppProcess) {
    this.#stdin = app.stdin.getWriter();
  }

  async follow(): Promise<TurnEnd> {
    const { turn, app } = this;
    const stopTimer = isKnownToAnswer
      ? undefined
      : systemClock.after(SILENCE_LIMIT_MS, () => this.#giveAllInput());
    this.#askForStatus();
    let printed = "";
    for await (const event of eventsOf<Event>(app)) {
      if (typeof event === "string") {
        printed = event;
        continue;
      }
      if (event.response?.request_id === STATUS_REQUEST) stopTimer?.();
      this.#see(event);
      if (this.#lacksTools) break;
    }
    stopTimer?.();
    this.#endInput();
    for (const settle of this.#steering.values()) settle(false);
    if (this.#lacksTools) return { exitCode: 1, lastWords: "", problem: lacksTools("Claude Code") };

    const exitCode = await app.exitCode;
    const error = this.#error || (exitCode === 0 ? "" : `${printed}\n${app.lastErrors()}`.trim());
    const lastWords = [this.#lastText, error].filter(Boolean).join("\n") || printed;
    const isForgotten = turn.conversation && /no conversation found|--resume/i.test(error);
    if (isForgotten) return { exitCode, lastWords, cannotResume: true };
    return { exitCode, lastWords, problem: problemIn(error, KNOWN_ERRORS) };
  }

  #see(event: Event): void {
    const { turn } = this;
    if (event.response?.request_id === STATUS_REQUEST) {
      isKnownToAnswer = true;
      const status = statusIn(event.response.response?.mcpServers);
      if (status === "pending") {
        sleep(systemClock, STATUS_PAUSE_MS).then(() => this.#askForStatus());
      } else if (status === undefined || status === "connected") this.#prompt();
      else this.#lacksTools = true;
    } else if (event.type === "system" && (event.subtype ?? "init") === "init") {
      if (event.session_id) turn.onConversation(event.session_id);
      this.#lacksTools = statusIn(event.mcp_servers) === "failed";
      if (!this.#isPrompted) this.#giveAllInput();
      turn.onSteerable((text) => this.#steer(text));
    } else if (event.type === "user") {
      // It repeats a message as it gives it to the model.
      this.#steering.get(event.uuid)?.(true);
      this.#steering.delete(event.uuid);
      for (const block of blocksOf(event)) this.#seeToolResult(block);
    } else if (event.type === "assistant" && !event.error) {
      for (const block of blocksOf(event)) this.#seeOutput(block);
    } else if (event.request?.subtype === "can_use_tool") this.#decide(event);
    else if (event.type === "result") this.#seeResult(event);
  }

  #seeOutput({ text, id, name, input = {} }: Block): void {
    if (text) this.#lastText = text;
    if (!name || name.startsWith(`mcp__${MCP_SERVER_NAME}__`)) return;
    const step = stepOf(name, input, this.turn.dir);
    if (name === "Bash") this.#commands.set(id, step);
    this.turn.onStep(step);
  }

  /** What its sandbox refuses shows only in a command's output. */
  #seeToolResult({ tool_use_id, content }: Block): void {
    const step = this.#commands.get(tool_use_id);
    this.#commands.delete(tool_use_id);
    if (step && showsRefusal(String(content), this.turn.access)) this.turn.onRefused(step);
  }

  #seeResult({ is_error, result, errors = [], permission_denials = [], session_id }: Event): void {
    const { turn } = this;
    this.#error = is_error ? result ?? errors.join("\n") : "";
    if (!is_error && result) this.#lastText = result;
    if (!is_error && session_id) turn.onConversation(session_id);
    for (const { tool_name, tool_input, tool_use_id } of permission_denials) {
      if (!this.#decided.has(tool_use_id)) turn.onRefused(stepOf(tool_name, tool_input, turn.dir));
    }
    // It still takes an urgent text that came too late for this turn, and then exits.
    this.#endInput();
  }

  async #decide({ request_id, request }: Event): Promise<void> {
    const { turn } = this;
    const { tool_name, input, tool_use_id } = request!;
    this.#decided.add(tool_use_id);
    const isAllowed = await turn.permit(stepOf(tool_name, input, turn.dir), input.command);
    const response = isAllowed ? { behavior: "allow", updatedInput: input } : {
      behavior: "deny",
      message: `That is beyond this workspace's ${turn.access} access. Say so in your reply.`,
    };
    this.#send({
      type: "control_response",
      response: { subtype: "success", request_id, response },
    });
  }

  #askForStatus(): void {
    const request = { subtype: "mcp_status" };
    this.#send({ type: "control_request", request_id: STATUS_REQUEST, request });
  }

  #prompt(): void {
    if (!this.#isPrompted) this.#say(this.turn.prompt);
    this.#isPrompted = true;
  }

  #giveAllInput(): void {
    this.#prompt();
    this.#endInput();
  }

  #steer(text: string): Promise<boolean> {
    if (!this.#stdin) return Promise.resolve(false);
    return new Promise((settle) => this.#steering.set(this.#say(text), settle));
  }

  /** `client_composed` keeps it from taking the text for a slash command, or expanding an @file. */
  #say(content: string): string {
    const uuid = crypto.randomUUID();
    this.#send({ type: "user", uuid, client_composed: true, message: { role: "user", content } });
    return uuid;
  }

  // These two fail if it has exited. Its exit code then says how it went.
  #send(message: object): void {
    this.#stdin?.write(toBytes(`${JSON.stringify(message)}\n`)).catch(() => {});
  }

  #endInput(): void {
    this.#stdin?.close().catch(() => {});
    this.#stdin = undefined;
  }
}

function blocksOf({ message: { content = [] } = {} }: Event): Block[] {
  return typeof content === "string" ? [{ text: content }] : content;
}

function statusIn(servers: Server[] | undefined): string | undefined {
  return servers && (servers.find(({ name }) => name === MCP_SERVER_NAME)?.status ?? "absent");
}

function stepOf(tool: string, input: Input, dir: string): string {
  const paths = [input.file_path ?? input.notebook_path ?? input.path ?? "."];
  if (tool === "Bash") return commandStep(input.command ?? "", dir);
  if (tool === "Read") return fileStep("Reading", paths, dir);
  if (/^(Glob|Grep)$/.test(tool)) return fileStep("Searching", paths, dir);
  if (/^(Write|\w*Edit)$/.test(tool)) return fileStep("Editing", paths, dir);
  return input.host ? `Connecting to ${input.host}` : `Using ${tool}`;
}
