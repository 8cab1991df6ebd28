/** How tincan runs an app with nobody at the keyboard. `wake/runs/` owns the run; an app takes turns. */
import type { McpEntry } from "../setup/mcp_entry.ts";

export const ACCESS_LEVELS = ["read", "edit", "commit"] as const;
/** `edit` can change files. `commit` can also commit, fetch and push. */
export type Access = (typeof ACCESS_LEVELS)[number];

/** Where and how a run may work. Only the owner decides any of it. */
export interface RunSettings {
  dir: string;
  access: Access;
  /** The owner's own arguments for the app. For `acp`, the whole command. */
  args: string[];
}

export interface RunSupport {
  /** The program that must be on PATH. */
  program(settings: RunSettings): string;
  /** What a run can and cannot do with this access, as one true sentence for the owner. */
  allows(access: Access): string;
  /** What would keep a run there from working, each with its fix. It starts no model. */
  problems?(settings: RunSettings): string[] | Promise<string[]>;
  /** Variables that the app sets inside its own sessions, which a run must not inherit. */
  sessionVariables?: RegExp;
  /** What the owner types, in the run's folder, to carry on the conversation by hand. */
  resumeCommand?(conversation: string): string[];
  /** Gives the app one prompt, and resolves when it has finished with it. */
  turn(turn: Turn): Promise<TurnEnd>;
}

export interface Turn extends RunSettings {
  prompt: string;
  /** The app's id of the conversation to resume. Without it, a new one starts. */
  conversation?: string;
  /** Serves tincan's tools as this run. They need no permission, and the turn must not start without them. */
  server: McpEntry;
  /** Folders outside `dir` that it may read: those of attachments. */
  readable: string[];
  /** With `commit`, the folders that git writes to: its own, and any remotes on this machine. */
  gitDirs: string[];
  /** Aborts when the run is to stop. Whatever `spawn` started is ended a moment later. */
  signal: AbortSignal;
  /** The run's environment. It can differ from this process's, in PATH or in an app's own folder. */
  env: Record<string, string>;
  /** Starts a program in `dir`, with the run's environment. It is ended when the turn is over. */
  spawn(command: string[], env?: Record<string, string>): AppProcess;
  /** Call it as soon as the id is known. */
  onConversation(id: string): void;
  /** A tool step, such as "Editing src/a.ts". The asker sees it, so it holds no file contents or secrets. */
  onStep(step: string): void;
  /** A step beyond the run's access, which the app has refused by itself. */
  onRefused(step: string): void;
  /**
   * Asks for a step beyond the run's access, and records a refusal. It can take minutes.
   * Only the owner is shown `command`, the whole of what they are to approve.
   */
  permit(step: string, command?: string): Promise<boolean>;
  /** Whether `permit` asks the owner. If not, it always refuses. */
  asksOwner: boolean;
  /** Call it if the app can take text in mid-turn. `steer` says whether the model got that text. */
  onSteerable(steer: (text: string) => Promise<boolean>): void;
}

/** Its output is also kept for `tincan log`. */
export interface AppProcess {
  stdin: WritableStream<Uint8Array>;
  stdout: ReadableStream<Uint8Array>;
  exitCode: Promise<number>;
  /** The end of what it has written to stderr. */
  lastErrors(): string;
}

export interface TurnEnd {
  /** Of the app. 0 for an ACP turn that ended normally. */
  exitCode: number;
  /** The model's last text, or else the app's last error. It is never taken for an answer. */
  lastWords: string;
  /**
   * Set if the app could not work at all, with the fix: it is not signed in, say, or lacks tincan's
   * tools. The whole team may read it, so it holds nothing of the request.
   */
  problem?: string;
  /** The app could not resume `conversation`, and its model was not given the prompt. */
  cannotResume?: true;
}
