import type { Access, RunSupport } from "../run_support.ts";
import { acpTurn } from "./client.ts";

const ALLOWS: Record<Access, string> = {
  read: "read files and git history, but not change files",
  edit: "read and change files in its folder, but not commit or push",
  commit: "change files in its folder, commit, fetch and push to the repository's remotes",
};

/** Modes in which well-known agents ask before they act. */
const ASKING_MODES = ["default", "read-only", "ask"];
const UNASKING_MODE = /yolo|bypass|full|auto|accept|dont.?ask/i;

/** `--app acp`: the workspace's arguments are the agent's whole command. */
export const anyAcpAgent: RunSupport = {
  program: ({ args }) => args[0] ?? "",
  allows: (access) =>
    `When the agent asks, it may ${ALLOWS[access]}, and it may run no other programs; ` +
    "what it does without asking, or without naming a path, only its own settings can limit.",
  problems: ({ args }) =>
    args.length > 0 ? [] : ["--app acp needs the agent's command after --, such as: -- goose acp"],
  turn: (turn) =>
    acpTurn({
      label: "The ACP agent",
      signIn: "start it by hand and sign in",
      launch: ({ args }) => ({ command: args }),
      mode: (offered, current) =>
        ASKING_MODES.find((mode) => offered.includes(mode)) ??
          [current, ...offered].find((mode) => !UNASKING_MODE.test(mode)),
    }, turn),
};
