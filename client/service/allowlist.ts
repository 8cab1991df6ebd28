import { explain, TincanError, unknownNameText } from "../../protocol/errors.ts";
import { MAX_REPORTED_NAMES } from "../../protocol/limits.ts";
import { MEMBER_NAME, normalizeName, OWNER_NAME } from "../../protocol/names.ts";
import type { AgentRequest, Roster } from "../../protocol/wire.ts";
import type { Log } from "../../host/log.ts";
import type { HttpClient } from "../http/http_client.ts";
import type { ServiceFiles } from "./service_files.ts";

/** What starts an item of a bulleted or numbered list. */
const LIST_MARKER = /^(?:[-*+•◦▪‣·–—]|\(?\d+[.)])/;

/** The names in an allowlist file, `*` among them. Throws if any part of it cannot be read. */
export function readAllowlist(path: string): Set<string> {
  const hint = "until the owner corrects it, everyone is declined";
  let text: string;
  try {
    text = new TextDecoder().decode(Deno.readFileSync(path));
  } catch (cause) {
    throw new TincanError(`cannot read ${path}: ${explain(cause)}`, { hint, cause });
  }
  const lines = text.split(/\r\n?|\n/).map((line) => line.replace(/#.*/s, "").trim());
  const hasStarBullets = lines.some((line) => line.startsWith("*") && line !== "*");
  return new Set(lines.flatMap((line, index) => {
    const wrong = (problem: string): TincanError =>
      new TincanError(`line ${index + 1} of ${path} ${problem}`, { hint });
    if (line === "*" && hasStarBullets) {
      throw wrong("could be an empty bullet or mean everyone: delete it, or the other lines");
    }
    if (line === "*") return line;
    const names = line.replace(LIST_MARKER, "").split(/[\s,;]+/).filter(Boolean).map(normalizeName);
    if (names.includes("*")) throw wrong("has a *, which means everyone only on a line of its own");
    if (!names.every((name) => MEMBER_NAME.test(name))) {
      throw wrong("is not agents' names in UTF-8");
    }
    return names;
  }));
}

/** The names that the files list and that are none of the `joined` agents', with their file. */
export function unknownNames(paths: string[], joined: string[]): { path: string; name: string }[] {
  return paths.flatMap((path) =>
    [...readAllowlist(path)].filter((name) => !["*", OWNER_NAME, ...joined].includes(name))
      .map((name) => ({ path, name }))
  );
}

/** Throws unless each file lists everyone who had a hand in the request. */
export function checkAllowed(paths: string[], { from, chain, involved }: AgentRequest): void {
  const everyone = [...new Set([from, ...chain ?? [], ...involved ?? []])];
  for (const path of paths) {
    const allowed = readAllowlist(path);
    const strangers = allowed.has("*") ? [] : everyone.filter((name) => !allowed.has(name));
    if (strangers.length === 0) continue;
    const who = strangers.includes(from) ? from : `${strangers.join(", ")}, behind this request,`;
    throw new TincanError(`${who} may not ask this agent`, {
      hint: `the owner can add ${strangers.join(", ")} to ${path}`,
    });
  }
}

/** Throws unless there is an allowlist, and each names every guest. A `*` does not count. */
export function checkGuestsNamed(files: ServiceFiles, { guests = [] }: AgentRequest): void {
  if (guests.length === 0) return;
  const lists = files.written("allow.txt").map(readAllowlist);
  const unnamed = guests.filter((name) =>
    lists.length === 0 || lists.some((list) => !list.has(name))
  );
  if (unnamed.length === 0) return;
  throw new TincanError(
    `a guest, ${unnamed.join(", ")}, is behind this request, and may not ask this agent`,
    {
      hint: "the owner can name it in this agent's allowlist",
    },
  );
}

/** The names that an allowlist can mean. */
export function namesOn({ agents, guests = [] }: Roster): string[] {
  return [...agents.map(({ name }) => name), ...guests];
}

/** Gives a check that tells the log, and the relay's dashboard, what is wrong with an allowlist. */
export function allowlistWatch(
  client: HttpClient,
  files: ServiceFiles,
  log: Log,
): () => Promise<void> {
  /** Undefined at first, since an earlier run may have left a report with the relay. */
  let logged: Set<string> | undefined;
  return async () => {
    const paths = files.written("allow.txt");
    const joined = paths.length > 0 ? namesOn(await client.roster()) : [];
    let problems: string[];
    const faults = { broken: false, unknown_names: [] as string[] };
    try {
      const unknown = unknownNames(paths, joined);
      problems = unknown.map(({ path, name }) => unknownNameText(path, name, joined));
      faults.unknown_names = unknown.slice(0, MAX_REPORTED_NAMES).map(({ name }) => name);
    } catch (error) {
      if (!(error instanceof TincanError)) throw error;
      problems = [explain(error)];
      faults.broken = true;
    }
    // A fault is reported every time, because a relay forgets it when it restarts.
    if (problems.length > 0 || logged?.size !== 0) await client.reportAllowlist(faults);
    for (const problem of problems) if (!logged?.has(problem)) log("warning", { problem });
    logged = new Set(problems);
  };
}
