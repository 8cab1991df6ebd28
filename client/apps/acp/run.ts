import type { Access, RunSettings, RunSupport, Turn } from "../run_support.ts";
import { type AcpAgent, acpTurn } from "./client.ts";

const ALLOWS: Record<Access, string> = {
  read: "read files and git history, but not change files",
  edit: "read and change files in its folder, but not commit or push",
  commit: "change files in its folder, commit, fetch and push to the repository's remotes",
};

export type Variables = Turn["env"];

/** tincan cannot judge a command for Windows' shells, so it allows none there. */
const shellProblems = ({ access }: RunSettings): string[] =>
  access === "commit" && Deno.build.os === "windows"
    ? ["An ACP agent cannot run git on Windows. Use --access edit"]
    : [];

interface KnownAgent extends AcpAgent, Pick<RunSupport, "sessionVariables" | "resumeCommand"> {
  program: string;
  /** Its options that would let it act without asking. */
  unsafeOptions: RegExp;
  problems?(settings: RunSettings, env: Variables): string[];
}

/** For an app that can be made to ask about every step that changes anything. */
export function acpSupport(app: KnownAgent): RunSupport {
  const problems = (settings: RunSettings, env = Deno.env.toObject()): string[] => [
    ...settings.args.filter((arg) => app.unsafeOptions.test(arg)).map((arg) =>
      `${arg} would replace the workspace's access. Leave it out, and use --access`
    ),
    ...shellProblems(settings),
    ...app.problems?.(settings, env) ?? [],
  ];
  return {
    program: () => app.program,
    allows: (access) =>
      `${app.label} can ${
        ALLOWS[access]
      }; it has no sandbox here, so it cannot run builds or tests.`,
    problems,
    sessionVariables: app.sessionVariables,
    resumeCommand: app.resumeCommand,
    async turn(turn) {
      const [problem] = problems(turn, turn.env);
      return problem ? { exitCode: 1, lastWords: "", problem } : await acpTurn(app, turn);
    },
  };
}

/** Modes in which well-known agents ask before they act. */
const ASKING_MODES = ["default", "read-only", "ask"];
const UNASKING_MODE = /yolo|bypass|full|auto|accept|dont.?ask/i;

/** `--app acp`: the workspace's arguments are the agent's whole command. */
export const anyAcpAgent: RunSupport = {
  program: ({ args }) => args[0] ?? "",
  allows: (access) =>
    `When the agent asks, it may ${ALLOWS[access]}, and it may run no other programs; ` +
    "what it does without asking, or without naming a path, only its own settings can limit.",
  problems: (settings) =>
    settings.args.length > 0
      ? shellProblems(settings)
      : ["--app acp needs the agent's command after --, such as: -- goose acp"],
  turn: (turn) =>
    acpTurn({
      label: "The ACP agent",
      signIn: "start it by hand and sign in",
      launch: ({ args }) => ({ command: args }),
      isUnknown: true,
      mode: (offered, current) =>
        ASKING_MODES.find((mode) => offered.includes(mode)) ??
          [current, ...offered].find((mode) => !UNASKING_MODE.test(mode)),
    }, turn),
};
