import { isDeepStrictEqual } from "node:util";
import { MINUTE } from "../../protocol/duration.ts";
import { TincanError } from "../../protocol/tincan_error.ts";
import { writePrivateFile } from "../../host/files.ts";
import { findProgram } from "../../host/find_program.ts";
import { runProgram } from "../../host/run_program.ts";
import { installService, serviceManager } from "../../host/service/manage.ts";
import type { Service } from "../../host/service/service.ts";
import { shellLine } from "../../host/shell.ts";
import { MCP_SERVER_NAME } from "../mcp_entry.ts";
import type { AppName } from "./app_files.ts";
import { editConfigFile, type Place } from "./config_file.ts";
import { configOf, problemsOf } from "./diagnose_entry.ts";
import { type Entry, findEntries } from "./find_entries.ts";
import { PLANS, type Step, type Wishes } from "./setup_plans.ts";

export interface SetupOptions {
  /** Only say what would be done. */
  dryRun: boolean;
  listenerService(options: string[]): Service;
  say(line: string): Promise<void>;
}

/** Leaves the app with exactly one working tincan entry for this agent, and whatever else it needs. */
export async function setupApp(app: AppName, wishes: Wishes, options: SetupOptions): Promise<void> {
  const { entries, unreadable } = findEntries([app]);
  if (unreadable[0]) throw new TincanError(unreadable[0]);
  const add = PLANS[app].add(wishes);
  const keeper = entries.find((entry) => isWanted(entry, wishes));
  if (!options.dryRun && !keeper && "run" in add && !findProgram(add.run[0]!)) {
    throw new TincanError(`${add.run[0]} is not on PATH`, {
      hint: "install it; --print shows the steps",
    });
  }

  const unwanted = entries.filter((entry) => entry !== keeper && isInTheWay(entry, wishes));
  const steps: Step[] = [
    ...switchesAgainst([...unwanted, keeper ?? []].flat()).map((edit) => ({
      edit,
      says: "stop disabling the server",
    })),
    ...unwanted.map(removal),
    keeper ? { tell: `${keeper.file} already has the right entry.` } : add,
  ];
  for (const step of steps) await carryOut(step, options);
  // Some of these commands exit 0 without saving anything.
  if (!options.dryRun && !findEntries([app]).entries.some((entry) => isWanted(entry, wishes))) {
    throw new TincanError(`${app} did not save the entry`, {
      hint: "run the command above by hand to see why",
    });
  }
  for (const step of PLANS[app].complete(wishes)) await carryOut(step, options);
}

function isWanted(
  { name, project, command, args, env, fields }: Entry,
  { server }: Wishes,
): boolean {
  return name === MCP_SERVER_NAME && !project && fields.enabled !== false && !fields.disabled &&
    (fields.default_tools_approval_mode ?? "approve") === "approve" &&
    isDeepStrictEqual([command, ...args], [server.command, ...server.args]) &&
    Object.entries(server.env).every(([key, value]) => env[key] === value);
}

/** Another agent's working entry under another name stays, as does a project's own of our name. */
function isInTheWay(entry: Entry, { server }: Wishes): boolean {
  const isOurs = configOf(entry) === server.env.TINCAN_CONFIG;
  const clashes = entry.name === MCP_SERVER_NAME ? !entry.project : isOurs;
  return clashes || problemsOf(entry, []).some(({ status }) => isOurs || status === "fail");
}

/** The settings outside these entries that turn them off, each once, in an order safe to remove. */
function switchesAgainst(entries: Entry[]): Place[] {
  const places = entries.flatMap(({ disabledAt, keyPath }) =>
    disabledAt.filter((place) => !isDeepStrictEqual(place.keyPath, keyPath))
  );
  const indexOf = ({ keyPath }: Place): number => {
    const last = keyPath.at(-1);
    return typeof last === "number" ? last : -1;
  };
  // Later items of a list go first, so that the earlier ones keep their places.
  return [...new Map(places.map((place) => [JSON.stringify(place), place])).values()]
    .sort((a, b) => indexOf(b) - indexOf(a));
}

function removal(entry: Entry): Step {
  // Its file is JSON5, which only it can rewrite.
  if (entry.app === "openclaw") return { run: ["openclaw", "mcp", "unset", entry.name] };
  return { edit: entry, says: `remove the old entry "${entry.name}"` };
}

async function carryOut(step: Step, { dryRun, listenerService, say }: SetupOptions): Promise<void> {
  if ("listener" in step && !dryRun) {
    return await say(installListener(listenerService(step.listener)));
  }
  await say(describe(step));
  if (dryRun) return;
  if ("edit" in step) editConfigFile(step.edit, step.value);
  if ("write" in step) writePrivateFile(step.write, step.text);
  if ("run" in step) await mustRun(step.run, step.input);
}

function describe(step: Step): string {
  if ("tell" in step) return step.tell;
  if ("write" in step) return `Write ${step.write}`;
  if ("run" in step) return `$ ${shellLine(step.run)}`;
  if ("listener" in step) return `$ tincan service install listen ${shellLine(step.listener)}`;
  const { edit: { file, keyPath }, value, says } = step;
  const setting = value === undefined ? "" : `\n  ${keyPath.join(".")} = ${JSON.stringify(value)}`;
  return `In ${file}: ${says}${setting}`;
}

/** Gives what the owner must do next. */
function installListener(service: Service): string {
  const manager = serviceManager({ system: false });
  const path = installService(manager, service);
  const start = manager.startSteps(service).join("\n  ");
  return `Wrote the listener that wakes it, ${path}. To start it, run:\n  ${start}`;
}

async function mustRun(command: string[], input: string | undefined): Promise<void> {
  const { success, stdout, stderr } = await runProgram(command, { input, timeoutMs: 2 * MINUTE });
  if (success) return;
  throw new TincanError(`${command[0]} failed: ${(stderr || stdout).trim().slice(-500)}`);
}
