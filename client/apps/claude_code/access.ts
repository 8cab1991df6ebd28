/** Each access level, as Claude Code's permission rules and sandbox. */
import { SECOND } from "../../../protocol/duration.ts";
import { isObject } from "../../../host/json_file.ts";
import { exists, readTextIfPresent } from "../../../host/files.ts";
import { join, resolve } from "../../../host/pathname.ts";
import { homeDir } from "../../../host/paths.ts";
import { isExecutable, runProgram } from "../../../host/programs.ts";
import { jsonIn } from "../../http/failures.ts";
import { readConfigFile } from "../../setup/config_file.ts";
import { valueAt } from "../../setup/key_path.ts";
import type { Fields } from "../app.ts";
import { gitLines, lockedGitPaths } from "../git.ts";
import type { Access, RunSettings, Turn } from "../run_support.ts";
import { folderRule } from "./paths.ts";
import { IS_WINDOWS } from "../../../host/build.ts";

/** What `commit` may run where there is no sandbox. */
const GIT_COMMANDS = "add rm mv restore switch checkout branch stash commit merge fetch pull push"
  .split(" ").map((name) => `git ${name}`);
const TEST_COMMANDS = [
  ..."npm pnpm yarn bun deno cargo go make dotnet mvn".split(" ").map((name) => `${name} test`),
  ...["npm run test", "deno task test", "node --test", "pytest"],
  ...["python", "python3"].flatMap((name) => [`${name} -m pytest`, `${name} -m unittest`]),
];

/** Of the user's settings, these could allow more than the workspace does. */
const WIDENING = ["permissions", "sandbox", "hooks", "enabledPlugins", "agent"];
/** Of those, and of the project's, these only forbid. */
const NARROWING = [
  ["permissions", "deny"],
  ["permissions", "ask"],
  ["sandbox", "filesystem", "denyRead"],
  ["sandbox", "filesystem", "denyWrite"],
  ["sandbox", "network", "deniedDomains"],
  ["sandbox", "credentials", "files"],
  ["sandbox", "credentials", "envVars"],
];

/** Without these it writes its memory, and a subagent's worktree, unasked. */
const ALWAYS = { autoMemoryEnabled: false, permissions: { deny: ["Agent(isolation:*)"] } };

function hasSandbox({ PATH = "" } = Deno.env.toObject()): boolean {
  const isOnPath = (name: string): boolean =>
    PATH.split(":").some((dir) => isExecutable(join(dir, name)));
  return Deno.build.os === "darwin" || ["bwrap", "socat"].every(isOnPath);
}

export function allows(access: Access): string {
  if (access === "read") {
    return "Claude Code can read this folder and run commands that only read; it cannot write.";
  }
  if (hasSandbox()) {
    return access === "edit"
      ? "Claude Code can change files in this folder and run commands, in a sandbox that can read " +
        "most of your files and has no network; it cannot commit or push."
      : "Claude Code can change files in this folder, run commands, commit, fetch and push, in a " +
        "sandbox that can read most of your files (and ~/.ssh, if a remote uses SSH) and reaches " +
        "only the remotes' hosts; it cannot change git's hooks or settings.";
  }
  const fix = `(its sandbox needs ${IS_WINDOWS ? "WSL" : "bubblewrap and socat"})`;
  return access === "edit"
    ? `Claude Code can change files in this folder; it cannot commit, push or run tests ${fix}.`
    : "Claude Code can change files in this folder, commit, fetch, push and run the usual test " +
      `commands, such as npm test, which have all your account's rights ${fix}.`;
}

export async function problems({ access, args }: RunSettings): Promise<string[]> {
  const found = args.filter((arg) => /^--(permission-mode|.*dangerously-skip)/.test(arg))
    .map((arg) => `${arg} would replace the workspace's access. Leave it out, and use --access`);
  if (access === "read" || Deno.build.os !== "linux" || !hasSandbox()) return found;
  const trial = ["bwrap", "--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "true"];
  const { success, stderr } = await runProgram(trial, { timeoutMs: 10 * SECOND });
  return success ? found : [
    ...found,
    `Claude Code's sandbox cannot start (${stderr.trim()}). Let bwrap use user namespaces`,
  ];
}

/**
 * A run's settings, and the owner's other arguments. It loads no settings file by itself, since
 * their rules would add to ours. So this carries over how it signs in, and all that is forbidden.
 */
export async function settingsFor(turn: Turn): Promise<{ settings: Fields; args: string[] }> {
  const claudeDir = turn.env.CLAUDE_CONFIG_DIR || join(homeDir(), ".claude");
  const inProject = ["settings.json", "settings.local.json"]
    .map((name) => join(turn.dir, ".claude", name));
  const files = [join(claudeDir, "settings.json"), ...inProject].map(readConfigFile);
  const users = Object.entries(files[0] ?? {}).filter(([key]) => !WIDENING.includes(key));
  const limits = files.flatMap((file) =>
    NARROWING.map((path) =>
      path.reduceRight((inner, key) => ({ [key]: inner }), valueAt(file, path) ?? [] as unknown)
    )
  );

  // Claude Code would take only the last --settings.
  const args = turn.args.flatMap((arg) => arg.match(/^(--settings)=(.*)/s)?.slice(1) ?? arg);
  const at = args.indexOf("--settings");
  const given = at < 0 ? "{}" : args.splice(at, 2)[1] ?? "{}";
  const owners = jsonIn(given) ?? readConfigFile(resolve(turn.dir, given)) ?? {};

  const layers = [Object.fromEntries(users), ...limits, ALWAYS, await accessSettings(turn), owners];
  return { settings: layers.reduce(merged) as Fields, args };
}

function merged(under: unknown, over: unknown): unknown {
  if (Array.isArray(under) && Array.isArray(over)) return [...new Set([...under, ...over])];
  if (!isObject(under) || !isObject(over)) return over;
  const changed = Object.entries(over).map(([key, value]) => [key, merged(under[key], value)]);
  return { ...under, ...Object.fromEntries(changed) };
}

const shellRules = (commands: string[]): string[] => commands.map((words) => `Bash(${words} *)`);

async function accessSettings(turn: Turn): Promise<Fields> {
  const { access, readable, gitDirs } = turn;
  // Every other step asks. A sandbox would stop those that the owner then approves.
  if (access === "read") return {};
  const deny = readable.map((dir) => folderRule("Edit", dir));
  if (!hasSandbox(turn.env)) {
    const allow = access === "commit" ? shellRules([...GIT_COMMANDS, ...TEST_COMMANDS]) : [];
    // Each names a program for git to run.
    const ask = ["--upl", "--rece", "--exe"].map((option) => `Bash(git * ${option}*)`);
    return { permissions: { allow, ask, deny } };
  }
  const ask = [
    "Bash(dangerouslyDisableSandbox:true)",
    ...access === "edit" ? shellRules(["git commit", "git push"]) : [],
  ];
  const remotes = access === "commit" ? await gitLines(turn.dir, "remote", "-v") : [];
  const urls = remotes.map((line) => line.split(/\s/)[1]!);
  const hosts = urls.flatMap((url) =>
    url.match(/^(?:\w+:\/\/(?:[^/]*@)?|(?:[^/]*@)?(?=[^/]+:(?!\/\/)))([\w.-]+)/)?.[1] ?? []
  );
  const usesSsh = urls.some((url) => /^ssh:|^[^/]+:(?!\/\/)/.test(url));
  return {
    // With the sandbox required, this allows a command only inside it.
    permissions: { allow: ["Bash"], ask, deny },
    sandbox: {
      enabled: true,
      failIfUnavailable: true,
      allowUnsandboxedCommands: turn.asksOwner,
      filesystem: {
        allowWrite: gitDirs,
        denyWrite: await lockedGitPaths(turn),
        allowRead: usesSsh ? [join(homeDir(), ".ssh")] : [],
      },
      network: { allowedDomains: [...new Set(hosts)] },
    },
  };
}

/** On Linux the sandbox mounts /dev/null on each of these that the folder lacks. */
const MOUNT_POINTS = [
  ..."bash_profile bashrc gitconfig gitmodules idea mcp.json profile ripgreprc vscode zprofile zshrc"
    .split(" ").map((name) => `.${name}`),
  ..."agents commands hooks launch.json loop.md output-styles routines scheduled_tasks.json"
    .split(" ").concat("settings.json", "settings.local.json", "skills", "workflows")
    .map((name) => `.claude/${name}`),
];

/** Variables with which git ignores those, as well as what it did. Otherwise `git add -A` fails. */
export async function hideMountPoints(
  { access, dir, env }: Turn,
  tempDir: string,
): Promise<Record<string, string>> {
  if (access === "read" || Deno.build.os !== "linux" || !hasSandbox(env)) return {};
  const usual = join(env.XDG_CONFIG_HOME || join(homeDir(), ".config"), "git", "ignore");
  const [usersFile = usual] = await gitLines(dir, "config", "--path", "core.excludesFile");
  const absent = MOUNT_POINTS.filter((name) => !exists(join(dir, name)));
  const path = join(tempDir, "gitignore");
  const lines = [readTextIfPresent(resolve(dir, usersFile)), ...absent.map((name) => `**/${name}`)];
  Deno.writeTextFileSync(path, lines.join("\n"));
  const count = Number(env.GIT_CONFIG_COUNT ?? 0);
  return {
    GIT_CONFIG_COUNT: String(count + 1),
    [`GIT_CONFIG_KEY_${count}`]: "core.excludesFile",
    [`GIT_CONFIG_VALUE_${count}`]: path,
  };
}
