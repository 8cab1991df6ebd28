/**
 * What tincan knows about one AI app. Each app's folder has an `app.ts` that fills this in.
 * Those files are loaded at start-up, so whatever is large in them is behind an `import()`.
 */
import type { HookSupport } from "../hooks/support.ts";
import type { Place } from "../setup/key_path.ts";
import type { McpEntry } from "../setup/mcp_entry.ts";
import type { PushSupport, SessionSupport } from "./live_session.ts";
import type { RunSupport } from "./run_support.ts";

export interface App {
  /** What `tincan setup` takes. Logs store it as `runtime`, so it never changes. */
  id: string;
  label: string;
  aliases?: readonly string[];
  /** Its command. If that is missing and it has no settings, it is taken not to be installed. */
  program?: string;
  /** The environment variables of its own that a listener's service must keep. */
  variables?: RegExp;
  config: AppConfig;
  /** What it needs besides its MCP entry. Each step is safe to repeat. */
  setup(options: SetupOptions, read: ReadSetting): Step[] | Promise<Step[]>;
  /** A file of tincan's that runs inside the app, which the doctor checks. `kind` is the app's word. */
  addOn?: { kind: string; file(): Promise<WrittenFile> };
  /** Matches the name that it gives an MCP server when it connects. */
  clientName?: RegExp;
  /** The most bytes of a tool's result that it passes on whole, if fewer than most apps do. */
  resultLimit?: number;
  /** What its sessions are called at home, if not by its id. */
  homeName?: string;
  /** Present if its open sessions are listed by `peers`, and can be messaged from outside. */
  sessions?: SessionSupport;
  /** Present if its MCP server can put mail into a session. Otherwise that waits for check_inbox. */
  push?: PushSupport;
  /** Present if that is done through its hooks, which run `tincan hook`. */
  hooks?(): Promise<HookSupport>;
  /** Present if a workspace can run it. */
  run?(): Promise<RunSupport>;
  /** A folder of tincan's that runs leave among the app's own files, for `uninstall` to remove. */
  leftByRuns?(): string;
  /** The ways in which `listen --run` starts it, by name. */
  presets?: Record<string, () => Promise<Preset>>;
  /** Present if its id is also a kind of agent, which a relay records and `onboard` explains. */
  kind?: KindGuide;
  /** The folders where it looks for skills. `project` is relative to the working directory. */
  skillsDirs?(): { user: string; project: string };
  /** Present if `tincan history` reads it. `pattern` matches its name in a question. */
  history?: { pattern: string };
}

/** Where an app keeps its MCP servers, and how it writes one. */
export interface AppConfig {
  /** The key under which the servers are listed. */
  key: readonly string[];
  /** What it accepts in a JSON file beyond the standard. */
  jsonExtras?: readonly JsonExtra[];
  /** The user's own files. A new entry goes in the first, unless `fileForNewEntry` is given. */
  userFiles(): string[];
  fileForNewEntry?(): string;
  /** Relative to the working directory. */
  projectFiles: readonly string[];
  /** Lists of servers that it keeps for one project, outside that project's files. */
  projectLists?(read: ReadSetting): (Place & { project: string })[];
  /**
   * tincan's entry, if it is more than the command, arguments and variables. The app's own
   * `mcp add` is never used: some drop comments, or fill in the values of `${TOKEN}` placeholders.
   */
  entry?(server: McpEntry, options: SetupOptions): Fields;
  /** Fields that the entry gets unless the owner has set them. */
  defaults?: Fields;
  /** Variables of the user's shell that the server needs, and that the app would not pass on. */
  hiddenVariables?: readonly string[];
  /** Whether `--allow-tools` means anything to it. */
  asksPermission?: boolean;
  /** The settings outside an entry that can disable it. */
  switches?(entry: EntryPlace): Switch[];
  /** What is wrong with an entry for this app in particular. */
  problem?(entry: EntryPlace & { fields: Fields }): Problem | undefined;
}

export type JsonExtra = "bom" | "comments" | "trailing commas" | "json5";

/** An entry as it is in the app's file. */
export type Fields = Record<string, unknown>;

/** The value at a place in a config file, or undefined if there is none. */
export type ReadSetting = (place: Place) => unknown;

export interface EntryPlace extends Place {
  name: string;
  /** The folder that it applies in, unless it applies everywhere. */
  project: string | undefined;
}

/** A list of disabled servers' names, or a table that disables one with `enabled: false`. */
export type Switch = { list: Place } | { table: Place };

export interface Problem {
  status: "warn" | "fail";
  /** Follows the entry's name in a sentence. It quotes no argument and no variable. */
  text: string;
}

export interface SetupOptions {
  agent: string;
  server: McpEntry;
  /** Where the user's entry for `server` goes. */
  place: Place;
  /** Whether the app may use tincan's tools without asking each time. */
  allowTools: boolean;
  /** Where the files that it receives are saved. */
  attachmentDirs: string[];
  /** Whether the agent is on a team. If not, a `listener` step is left out. */
  joined: boolean;
}

export type Step =
  | Edit
  | WrittenFile
  /** A `tincan listen` to keep running. */
  | { listener: ListenerOption }
  | { tell: string };

export interface WrittenFile {
  write: string;
  text: string;
}

export type ListenerOption = ["--run" | "--exec", string];

export interface Edit {
  edit: Place;
  /** With no value, the setting is removed. */
  value?: unknown;
  newName?: string;
  /** The part of the value that is tincan's. The rest may contain secrets, and is never shown. */
  shown?: unknown;
  says: string;
}

/** How to start an app to read its mail. None turns off a sandbox or a permission check. */
export interface Preset {
  /** What must be on PATH. */
  programs: string[];
  /** `server` runs tincan's tools as the listening agent, and saves attachments in `filesDir`. */
  launch(
    server: McpEntry,
    warn: (text: string) => void,
    filesDir: string,
  ): { command: string[]; cwd?: string };
  firstRepeatMs?: number;
  /** Says why a run that printed this has failed, and what to do, if that is known. */
  diagnose?(lastErrors: string): string | undefined;
}

/** What `tincan onboard` says about one kind of agent. */
export interface KindGuide {
  title: string;
  wake: string;
  /** What this kind must do besides the instructions that all share. A service gets none at all. */
  habit: string | null;
  /** It has no shell, and reaches the team through the gateway. */
  isConnector?: boolean;
  /** The steps after joining. `tincan` is the command as this agent must type it. */
  setup(name: string, tincan: string): string[];
}
