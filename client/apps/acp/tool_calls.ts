/** What an agent's tool call would do, whether the run may do it, and how to say it. */
import type { ToolCallUpdate, ToolKind } from "@agentclientprotocol/sdk";
import { isObject } from "../../../host/json_file.ts";
import { resolve } from "../../../host/pathname.ts";
import { shellLine } from "../../../host/programs.ts";
import { commandStep, fileStep } from "../run_steps.ts";
import type { Bounds } from "./bounds.ts";
import { mayRun } from "./shell.ts";

export interface Action {
  /** `tincan` is one of tincan's own tools. */
  kind: ToolKind | "tincan";
  /** What the agent calls it. */
  title: string;
  paths: string[];
  /** Of a shell command, with the folder that it runs in. */
  command?: string;
  cwd?: string;
}

/** Listed, since another server's name may begin with ours. A test compares it with the server's. */
export const TINCAN_TOOLS = ("ask send get_reply check_inbox claim reply progress answer cancel " +
  "list_agents set_about ping search trace log get_attachment onboard").split(" ");

/** The ways in which agents write the name of an MCP server's tool. */
const TOOL_NAMES = [
  /^(?:Tool: |mcp(?:__|[_.]))?agent[-_]tincan(?:__|[_./-]|: ?)(\w+)$/,
  /^(\w+) \(agent-tincan MCP Server\)(?:$|: )/,
];

const PATH_FIELD = /path|^(file|files|filename|dir|directory|source|destination|from|to|target)$/i;
const CWD_FIELDS = ["cwd", "workdir", "directory", "dir_path"];
const PATCH_FIELD = /patch|^input$/i;
const PATCH_HEADER = /^\s*\*\*\*\s*(?:\w+\s+File|Move\s+to):(.*)/gm;

export function actionOf(call: ToolCallUpdate): Action {
  const input = isObject(call.rawInput) ? call.rawInput : {};
  const title = call.name ?? call.title ?? "";
  const kind = call.kind ?? "other";
  const line = input.command ?? input.cmd;
  const paths = [
    ...call.locations?.map(({ path }) => path) ?? [],
    ...call.content?.flatMap((part) => part.type === "diff" ? part.path : []) ?? [],
    ...pathsIn(call.rawInput, "input"),
  ];
  // The model may have written the title of a command or of a step with files.
  const isToolName = call.name ||
    ["other", "read", "search"].includes(kind) && line === undefined && paths.length === 0;
  if (isToolName && TOOL_NAMES.some((form) => TINCAN_TOOLS.includes(form.exec(title)?.[1] ?? ""))) {
    return { kind: "tincan", title, paths: [] };
  }
  // Variables can make any command run another.
  const command = input.env ? undefined : commandLine(line);
  return { kind, title, paths, command, cwd: CWD_FIELDS.map((field) => input[field]).find(isText) };
}

function pathsIn(value: unknown, field: string): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => pathsIn(item, field));
  if (isObject(value)) return Object.entries(value).flatMap(([name, item]) => pathsIn(item, name));
  if (!isText(value)) return [];
  if (PATH_FIELD.test(field)) return [value];
  const headers = PATCH_FIELD.test(field) ? [...value.matchAll(PATCH_HEADER)] : [];
  return headers.flatMap(([, names]) => names!.split("->")).map((name) => name.trim());
}

const isText = (value: unknown): value is string => typeof value === "string" && value !== "";

function commandLine(command: unknown): string | undefined {
  if (!Array.isArray(command)) return isText(command) ? command : undefined;
  const [shell, flag, script, ...more] = command.map(String);
  const isScript = /^(\/bin\/|\/usr\/bin\/)?(ba|z)?sh -l?c$/.test(`${shell} ${flag}`);
  return isScript && more.length === 0 ? script : shellLine(command.map(String));
}

export function isWithin(bounds: Bounds, { kind, paths, command, cwd = "." }: Action): boolean {
  switch (kind) {
    case "tincan":
    case "think":
      return true;
    case "read":
    case "search":
      return paths.every((path) => bounds.mayRead(path));
    case "edit":
    case "delete":
    case "move":
      return bounds.access !== "read" && paths.every((path) => bounds.mayChange(path));
    case "execute":
      // Some apps keep one shell, where another folder would change what later paths mean.
      return command !== undefined && bounds.isTop(cwd) && mayRun(command, bounds);
    default:
      return false;
  }
}

const VERBS: Partial<Record<Action["kind"], string>> = {
  read: "Reading",
  search: "Searching",
  edit: "Editing",
  delete: "Deleting",
  move: "Moving",
};

/** It names files, programs and tools. Any other argument may be a secret. */
export function stepText({ kind, title, paths, command = "" }: Action, dir: string): string {
  if (kind === "execute") return commandStep(command, dir);
  if (kind === "fetch") return "Fetching from the web";
  const verb = VERBS[kind];
  if (!verb) return `Using ${/^[\w./-]+/.exec(title)?.[0] ?? "a tool"}`;
  if (paths.length > 0) {
    return fileStep(verb, [
      ...new Set(paths.map((path) => resolve(dir, path))),
    ], dir);
  }
  const isVerbAndName = kind !== "search" && /^[A-Z][a-z]+ [\w./-]+$/.test(title);
  return isVerbAndName ? title : `${verb} files`;
}
