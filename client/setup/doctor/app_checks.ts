import { existsSync } from "node:fs";
import { shellLineIn } from "../../../host/programs.ts";
import { APPS, appsWith } from "../../apps/lookup.ts";
import { fileState } from "../../apps/steps.ts";
import { defaultConfigPath } from "../../config.ts";
import { configOf, type Entry, type FoundEntries, problemsOf } from "../entries.ts";
import type { Launch } from "../launch_records.ts";
import { MCP_SERVER_NAME, mcpEntry } from "../mcp_entry.ts";
import { rejectedFiles } from "../strict_syntax.ts";
import { ago } from "../../text/phrases.ts";
import { type Check, tincanAs } from "./check.ts";
import { IS_WINDOWS } from "../../../host/build.ts";

/** One check for each entry that is right, and one for each problem of those that are not. */
export function entryChecks(
  { entries, unreadable, readable }: FoundEntries,
  configPath: string,
): Check[] {
  const name = "mcp config";
  const rejected = APPS.flatMap((app) => rejectedFiles(app, readable));
  const checks = entries.flatMap((entry): Check[] => {
    const subject = `"${entry.name}" in ${entry.file}`;
    const problems = problemsOf(entry, entries);
    const isRead = !rejected.some(({ file }) => file === entry.file);
    if (problems.length === 0 && isRead) return [{ name, status: "ok", detail: subject }];
    const fix = repair(entry, configPath);
    return problems.map(({ status, text }) => ({
      name,
      status,
      detail: `${subject} ${text}`,
      fix,
    }));
  });
  const correct = "# Correct that file, then run the doctor again.";
  for (const detail of unreadable) checks.push({ name, status: "warn", detail, fix: correct });
  for (const { file, problem } of rejected) {
    const status = entries.some((entry) => entry.file === file) ? "fail" : "warn";
    checks.push({ name, status, detail: problem, fix: correct });
  }
  return checks;
}

/** Whether there is anything to use tincan with: a team, or an app that has its tools. */
export function useChecks(entries: Entry[], configPath: string, isAlone: boolean): Check[] {
  const fix = `${tincanAs(configPath)} setup`;
  if (!isAlone) {
    const detail = "no app has tincan's tools, which is fine if you use only the command";
    return entries.length > 0 ? [] : [{ name: "mcp config", status: "warn", detail, fix }];
  }
  const name = "config";
  if (entries.some((entry) => (configOf(entry) ?? configPath) === configPath)) {
    return [{ name, status: "ok", detail: "no team is joined; only other machines need one" }];
  }
  const detail =
    `not joined to a team, and no app is set up with ${configPath}; run \`tincan setup\``;
  return [{ name, status: "fail", detail, fix }];
}

/** An app can send, but may never receive, if what tincan installs in it is missing or old. */
export async function installationChecks(entries: Entry[]): Promise<Check[]> {
  const checks: Check[] = [];
  // Each of them listens on a Unix socket.
  for (const app of IS_WINDOWS ? [] : appsWith("addOn")) {
    const entry = entries.find((entry) =>
      entry.app === app && entry.args.some((arg) => /^--(app|wake|peers)\b/.test(arg))
    );
    if (!entry) continue;
    const name = `${app.id} ${app.addOn.kind}`;
    const detail = fileState(await app.addOn.file());
    const isOk = detail === "current";
    const fix = `${tincanAs(configOf(entry) ?? defaultConfigPath())} setup ${app.id}`;
    checks.push(isOk ? { name, status: "ok", detail } : { name, status: "warn", detail, fix });
  }
  return checks;
}

function repair(entry: Entry, doctorsConfig: string): string {
  const own = configOf(entry);
  const configPath = own && existsSync(own) ? own : doctorsConfig;
  if (!entry.app) {
    const right = JSON.stringify({ [MCP_SERVER_NAME]: mcpEntry(configPath) });
    return `# In that file, replace every tincan entry with this one: ${right}`;
  }
  const setup = `${tincanAs(configPath)} setup ${entry.app.id}`;
  if (!entry.project || !existsSync(entry.project)) return setup;
  const there = shellLineIn(entry.project, setup);
  return IS_WINDOWS ? there : `(${there})`;
}

/** Whether an app has really been using the server, whatever its settings say. */
export function launchCheck(
  launches: Launch[],
  entries: Entry[],
  configPath: string,
  isAlone: boolean,
): Check[] {
  const name = "mcp launches";
  const own = entries.filter((entry) => configOf(entry) === configPath);
  const [latest] = launches;
  const reopen = "# Quit and reopen the app, then run the doctor again.";
  if (!latest) {
    if (own.length === 0) return [];
    const detail = "an app is set up, but has never started tincan mcp";
    // With a team, others may already be waiting for that app.
    if (!isAlone) return [{ name, status: "warn", detail, fix: reopen }];
    return [{ name, status: "ok", detail: "none yet; an app starts tincan when it next opens" }];
  }
  const started = `${latest.app ?? "an app"} started it ${ago(latest.started_at, Date.now())}`;
  if (latest.listed_tools) {
    const use = launches.some(({ called_tool }) => called_tool)
      ? ""
      : "; no tool has been called yet";
    return [{ name, status: "ok", detail: `${started} and listed the tools${use}` }];
  }
  const missed = latest.initialized ? "listed the tools" : "initialized it";
  const detail = `${started}, but never ${missed}`;
  // An app's own `mcp list` also stops early, so it takes three in a row to fail.
  const keepsFailing = launches.length > 2 &&
    !launches.slice(0, 3).some(({ initialized }) => initialized);
  const fix = own[0] ? `${repair(own[0], configPath)}   ${reopen}` : reopen;
  return [{ name, status: keepsFailing ? "fail" : "warn", detail, fix }];
}
