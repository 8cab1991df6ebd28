import { join, resolve } from "node:path";
import { TincanError } from "../protocol/tincan_error.ts";

/** An environment variable, where blank counts as unset. */
export function env(name: string): string | undefined {
  return Deno.env.get(name)?.trim() || undefined;
}

export function homeDir(): string {
  const home = env("HOME");
  if (home) return home;
  throw new TincanError("HOME is not set", { hint: "set it to this account's home folder" });
}

/** An absolute path for one that a person typed where no shell expands `~/`. */
export function expandPath(path: string): string {
  return path.startsWith("~/") ? join(homeDir(), path.slice(2)) : resolve(path);
}

export function userConfigDir(): string {
  if (Deno.build.os === "darwin") return join(homeDir(), "Library", "Application Support");
  return env("XDG_CONFIG_HOME") ?? join(homeDir(), ".config");
}

export function defaultStateDir(): string {
  return join(userConfigDir(), "tincan-relay");
}

export const ADMIN_SOCKET = "admin.sock";
export const AGENT_SOCKET = "relay.sock";
export const DIST_DIR = "dist";
