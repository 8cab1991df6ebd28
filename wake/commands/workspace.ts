/** The commands for the folders in which an ask starts a run. */
import { formatDuration, HOUR, SECOND } from "../../protocol/duration.ts";
import { suggest, TincanError } from "../../protocol/errors.ts";
import { MAX_WORKSPACES } from "../../protocol/limits.ts";
import {
  joinAddress,
  normalizeName,
  OWNER_NAME,
  splitAddress,
  workspaceName,
} from "../../protocol/names.ts";
import { choiceFlag, durationFlag } from "../../host/cli/arguments.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { escapeLine, escapeText, report, table } from "../../host/cli/terminal.ts";
import { ifPresent, makePrivateDir, removeIfPresent, writePrivateFile } from "../../host/files.ts";
import { basename, delimiter } from "../../host/pathname.ts";
import { expandPath, isPath, shortPath } from "../../host/paths.ts";
import { pathDirs } from "../../host/programs.ts";
import { homeNameOf, RUNNABLE_APPS, runnableApp, runSupportOf } from "../../client/apps/lookup.ts";
import { ACCESS_LEVELS } from "../../client/apps/run_support.ts";
import { chosenAgent, mainConfigPath, readConfig } from "../../client/config.ts";
import { missingCredentialsText, SECRET_NAME } from "../../client/home/run_files.ts";
import { runSession, sessionsDir } from "../../client/home/sessions.ts";
import {
  addressOfWorkspace,
  failingOf,
  hasLiveRun,
  memberOf,
  usualMember,
  type Workspace,
  workspaceFile,
  workspaces,
  workspacesCalled,
  workspacesOf,
} from "../../client/home/workspaces.ts";
import { loadProfile } from "../../client/profile.ts";
import { checkRunnable } from "../runs/runnable.ts";
import { pruneThreads } from "../runs/threads.ts";
import { listenerLine } from "../../client/apps/steps.ts";

const DEFAULT_TIME_LIMIT_MS = 2 * HOUR;

export const workspaceAddCommand = defineCommand({
  usage: "<name> <dir> [app-arguments...]",
  description:
    "Lets an ask to APP/NAME start that app in DIR, if no session of it is open there.\n" +
    "Arguments after -- go to the app. With --app acp they are the agent's whole command.",
  options: {
    app: { value: "ID", help: `one of: ${RUNNABLE_APPS.join(", ")}` },
    access: { value: "LEVEL", help: "read (the default), edit, or commit (also fetch and push)" },
    worktree: { help: "give each thread a git worktree, and leave DIR itself alone" },
    "time-limit": { value: "D", help: "stop a run after this long (default 2h)" },
    "ask-owner": { help: "put steps beyond its access to @owner, instead of refusing them" },
  },
  examples: [
    "tincan workspace add billing ~/code/billing --app codex --access commit --worktree",
    "tincan workspace add docs . --app claude -- --model sonnet",
    "tincan workspace add notes ~/notes --app acp -- goose acp",
  ],
  async run({ args: [typed, folder, ...args], flags }) {
    checkNotInRun();
    if (!flags.app) {
      throw new TincanError("missing --app", { hint: `give one of: ${RUNNABLE_APPS.join(", ")}` });
    }
    const app = runnableApp(flags.app);
    // A run starts in another folder than this one.
    if (app.id === "acp" && args[0] && isPath(args[0])) args[0] = expandPath(args[0]);
    const kept = Object.entries(Deno.env.toObject())
      .filter(([name]) => app.variables?.test(name) && !SECRET_NAME.test(name));
    const workspace: Workspace = {
      agent: homeNameOf(app),
      name: checkedName(typed!),
      app: app.id,
      dir: checkedFolder(folder!),
      access: choiceFlag(flags, "access", ACCESS_LEVELS) ?? "read",
      args,
      worktree: flags.worktree,
      time_limit_ms: durationFlag(flags, "time-limit", { min: SECOND }) ?? DEFAULT_TIME_LIMIT_MS,
      asks_owner: flags["ask-owner"],
      env: { PATH: pathDirs().join(delimiter), ...Object.fromEntries(kept) },
      added_at: new Date().toISOString(),
    };
    const named = chosenAgent(flags) && chosenAgent(flags) !== OWNER_NAME && loadProfile(flags);
    workspace.member = named
      ? { agent: named.agent!, config: named.path }
      : usualMember(workspace, mainConfigPath());

    await checkRunnable(workspace);

    const address = addressOfWorkspace(workspace);
    const [earlier] = workspacesCalled(address);
    if (!earlier && workspaces().length >= MAX_WORKSPACES) {
      throw new TincanError(`there are already ${MAX_WORKSPACES} workspaces`, {
        hint: "remove one",
      });
    }
    workspace.added_at = earlier?.added_at ?? workspace.added_at;
    makePrivateDir(sessionsDir());
    removeIfPresent(workspaceFile(workspace, "failures"));
    writePrivateFile(workspaceFile(workspace, "json"), `${JSON.stringify(workspace, null, 2)}\n`);

    const allows = (await runSupportOf(app.id)).allows(workspace.access);
    const where = `${workspace.worktree ? "a git worktree of " : ""}${shortPath(workspace.dir)}`;
    const text = [
      `${earlier ? "Replaced" : "Added"} ${address}: an ask starts a run in ${where}.`,
      `Access is ${workspace.access}. ${allows}`,
      teamText(workspace),
      missingCredentialsText("Runs that a service or an app starts will"),
      `Try it: tincan ask ${address} "What is in this folder?" --wait 5m`,
    ];
    await report(
      flags,
      { ...shown(workspace), allows },
      escapeText(text.filter(Boolean).join("\n")),
    );
  },
});

function checkNotInRun(): void {
  if (!runSession()) return;
  throw new TincanError("a run cannot change workspaces", { hint: "only the owner can" });
}

function checkedName(typed: string): string {
  const name = normalizeName(typed);
  if (name === workspaceName(name)) return name;
  throw new TincanError(`"${typed}" cannot be a workspace's name`, {
    hint: `use letters, digits and ._- only, such as ${workspaceName(basename(typed))}`,
  });
}

function checkedFolder(typed: string): string {
  const dir = ifPresent(() => Deno.realPathSync(expandPath(typed)));
  if (dir && Deno.statSync(dir).isDirectory) return dir;
  throw new TincanError(`${typed} is not a folder`, { hint: "name the project's folder" });
}

/** Its address on the team, unless there is none, or an older workspace has that name there. */
function teamAddressOf(workspace: Workspace): string | undefined {
  const member = memberOf(workspace);
  if (!member) return undefined;
  const config = readConfig(member.config);
  const served = workspacesOf({ agent: member.agent, path: member.config, config });
  const isServed = served.some((one) => addressOfWorkspace(one) === addressOfWorkspace(workspace));
  return isServed ? joinAddress(config.agent ?? member.agent, workspace.name) : undefined;
}

function teamText(workspace: Workspace): string | undefined {
  if (!memberOf(workspace)) return undefined;
  const address = teamAddressOf(workspace);
  if (!address) return "The team cannot ask it: there, another workspace has that name.";
  const { agent } = splitAddress(address);
  return `The team can ask it as ${address} while ${agent} has a listener. ` +
    `If it has none: ${listenerLine(["--agent", agent])}`;
}

function shown(workspace: Workspace): Record<string, unknown> {
  const { name, app, dir, access, worktree, args, time_limit_ms, asks_owner } = workspace;
  const settings = { name, app, dir, access, worktree, args, time_limit_ms, asks_owner };
  const failing = failingOf(workspace)?.reason;
  return {
    address: addressOfWorkspace(workspace),
    team_address: teamAddressOf(workspace),
    ...settings,
    failing,
  };
}

export const workspaceListCommand = defineCommand({
  usage: "",
  description: "Lists the folders in which an ask starts a run.",
  options: {},
  examples: ["tincan workspace list"],
  async run({ flags }) {
    const all = workspaces();
    const rows = all.map((workspace) => {
      const { dir, access, worktree, time_limit_ms, asks_owner } = workspace;
      const address = addressOfWorkspace(workspace);
      const onTeam = teamAddressOf(workspace);
      const failing = failingOf(workspace);
      const notes = [
        hasLiveRun(workspace) && "running",
        worktree && "a worktree for each thread",
        asks_owner && "asks the owner",
        onTeam && onTeam !== address && `${onTeam} on the team`,
        failing && `FAILING: ${failing.reason}`,
      ];
      return [
        address,
        access,
        formatDuration(time_limit_ms),
        shortPath(dir),
        notes.filter(Boolean).join("; "),
      ]
        .map(escapeLine);
    });
    const text = rows.length > 0
      ? table([["WHO", "ACCESS", "LIMIT", "FOLDER", ""], ...rows])
      : "There are no workspaces. To add this folder: tincan workspace add NAME . --app codex";
    await report(flags, { workspaces: all.map(shown) }, text);
  },
});

export const workspaceRemoveCommand = defineCommand({
  usage: "<name>",
  description: "Stops asks from starting runs there. A run that has begun goes on to its end.\n" +
    "The folder is left alone, and so is any worktree with unmerged work.",
  options: { app: { value: "ID", help: "which app's, if several have that name" } },
  examples: ["tincan workspace remove billing", "tincan workspace remove codex/billing"],
  async run({ args: [typed], flags }) {
    checkNotInRun();
    const name = normalizeName(flags.app ? `${runnableApp(flags.app).id}/${typed}` : typed!);
    const matches = name.includes("/")
      ? workspacesCalled(name)
      : workspaces().filter((one) => one.name === name);
    const [workspace] = matches;
    if (!workspace) {
      const known = workspaces().map(addressOfWorkspace);
      throw new TincanError(`no workspace is called "${typed}"`, {
        hint: known.length > 0 ? suggest(name, known, "Workspaces") : "there are none",
      });
    }
    if (matches.length > 1) {
      throw new TincanError(`"${typed}" could be several workspaces`, {
        hint: `use ${matches.map(addressOfWorkspace).join(" or ")}`,
      });
    }
    Deno.removeSync(workspaceFile(workspace, "json"));
    removeIfPresent(workspaceFile(workspace, "failures"));
    const kept = await pruneThreads(workspace, 0);
    const address = addressOfWorkspace(workspace);
    const lines = kept.map((dir) => `Kept ${shortPath(dir)}, which has unmerged work or a run.`);
    const text = escapeText([`Removed ${address}.`, ...lines].join("\n"));
    await report(flags, { address, kept_worktrees: kept }, text);
  },
});
