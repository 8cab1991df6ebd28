import { ifPresent, removeIfPresent, writePrivateFile } from "../../host/files.ts";
import { readJsonObject } from "../../host/json_file.ts";
import { basename, dirname, join } from "../../host/pathname.ts";

const KEPT = 20;

/** How far one run of `tincan mcp` got. It shows whether an app really uses the server. */
export interface Launch {
  started_at: string;
  pid: number;
  version: string;
  app?: string;
  framing?: string;
  initialized: boolean;
  listed_tools: boolean;
  called_tool: boolean;
}

function folderFor(configPath: string): string {
  return join(dirname(configPath), "mcp-launches");
}

/** Oldest first. Agents that share the folder are told apart by their config's name. */
function recordsOf(configPath: string): string[] {
  const dir = folderFor(configPath);
  return (ifPresent(() => [...Deno.readDirSync(dir)]) ?? []).map(({ name }) => name)
    .filter((name) => name.replace(/^\d+-\d+-/, "") === basename(configPath))
    .sort().map((name) => join(dir, name));
}

/** Saves or updates a launch, and forgets all but the agent's last 20. */
export function saveLaunch(configPath: string, launch: Launch): void {
  const name = `${Date.parse(launch.started_at)}-${launch.pid}-${basename(configPath)}`;
  const path = join(folderFor(configPath), name);
  // A lost record costs the doctor only one clue.
  writePrivateFile(path, `${JSON.stringify(launch)}\n`, { flush: false });
  recordsOf(configPath).slice(0, -KEPT).forEach(removeIfPresent);
}

/** Newest first. */
export function readLaunches(configPath: string): Launch[] {
  return recordsOf(configPath).reverse()
    .map((path) => readJsonObject(path, "delete it") as unknown as Launch)
    .filter(({ started_at }) => started_at);
}
