import { namesInDir } from "../../../host/files.ts";
import { join, resolve } from "../../../host/pathname.ts";
import { env, homeDir } from "../../../host/paths.ts";

export function opencodeDir(): string {
  return join(env("XDG_CONFIG_HOME") ?? join(homeDir(), ".config"), "opencode");
}

/** Where its sessions may be, the usual file first. Each release channel has a database. */
export function opencodeDatabases(): string[] {
  const dir = join(env("XDG_DATA_HOME") ?? join(homeDir(), ".local", "share"), "opencode");
  const named = env("OPENCODE_DB");
  const channels = namesInDir(dir).filter((name) => /^opencode-.+\.db$/.test(name));
  return (named ? [named] : ["opencode.db", ...channels]).map((name) => resolve(dir, name));
}
