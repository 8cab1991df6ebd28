import { existsSync } from "node:fs";
import { TincanError } from "../../protocol/errors.ts";
import { exists, ifPresent, namesInDir, removeIfPresent, writePrivateFile } from "../files.ts";
import { basename, dirname, isAbsolute, join } from "../pathname.ts";
import { homeDir } from "../paths.ts";
import { findProgram, pathDirs, runProgram } from "../programs.ts";
import { rewriteFile } from "../rewrite_file.ts";
import { selfCommand } from "../self.ts";
import { launchd } from "./launchd.ts";
import type { Service, ServiceManager } from "./service.ts";
import { systemd } from "./systemd.ts";
import { warn } from "../cli/terminal.ts";

export const SYSTEM_PATH = ["/opt/homebrew/bin", "/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin"];

export function serviceManager(scope: { system: boolean }): ServiceManager {
  return (Deno.build.os === "darwin" ? launchd : systemd)(scope);
}

/** A service does not get the login shell's PATH, so it is given this shell's, and the usual places. */
export function servicePath(): string {
  const own = [".local/bin", ".npm-global/bin", "bin"].map((dir) => join(homeDir(), dir));
  return [...new Set([...pathDirs(), ...own, ...SYSTEM_PATH])].join(":");
}

/** Writes the service's file, and gives its path. It starts nothing. */
export function installService(manager: ServiceManager, service: Service): string {
  const path = manager.pathOf(service.name);
  needingRoot(path, () => {
    writePrivateFile(path, manager.render(service));
    // A user's service may contain a proxy's password. A system one has no secret.
    if (service.account) Deno.chmodSync(path, 0o644);
  });
  return path;
}

/** What to tell the owner once a service's file is written. */
export function startText(path: string, steps: string[], logHint: string): string {
  return `Wrote ${path}. To start it, run:\n  ${steps.join("\n  ")}\nIts log: ${logHint}`;
}

/**
 * Installs a service unless it has a file, which its owner may have changed. In that file, only the
 * path of a tincan that is no longer there is corrected.
 */
export function ensureService(
  manager: ServiceManager,
  service: Service,
): "standard" | "kept" | "repaired" {
  const path = manager.pathOf(service.name);
  const standard = manager.render(service);
  const text = ifPresent(() => Deno.readTextFileSync(path)) ?? standard;
  let isPastProgram = false;
  const repaired = manager.editCommand(text, (word) => {
    isPastProgram ||= word.startsWith("--");
    const isGone = isAbsolute(word) && basename(word).startsWith("tincan") && !existsSync(word);
    return isGone && !isPastProgram ? selfCommand() : undefined;
  });
  if (text !== standard && repaired === text) return "kept";
  rewriteFile(path, repaired);
  return repaired === standard ? "standard" : "repaired";
}

/** Deletes the service's file, and gives its path. It stops nothing. */
export function uninstallService(manager: ServiceManager, name: string): string {
  const path = manager.pathOf(name);
  if (!exists(path)) {
    throw new TincanError(`there is no service at ${path}`, {
      hint: "see `tincan service status`",
    });
  }
  needingRoot(path, () => {
    Deno.removeSync(path);
    // The links that `systemctl enable` made.
    for (const target of ["default", "multi-user"]) {
      removeIfPresent(join(dirname(path), `${target}.target.wants`, basename(path)));
    }
  });
  return path;
}

/** Deletes the service's file, stops it if it is running, and gives that file's path. */
export async function removeService(manager: ServiceManager, name: string): Promise<string> {
  const wasRunning = await isRunning(manager, name);
  const path = uninstallService(manager, name);
  const stop = manager.stopSteps(name).join(" && ");
  if (wasRunning && !(await runProgram(["/bin/sh", "-c", stop])).success) {
    warn(`the service ${name} is still running; to stop it, run: ${stop}`);
  }
  return path;
}

export function installedServices(manager: ServiceManager): string[] {
  const files = namesInDir(dirname(manager.pathOf("any")));
  return files.flatMap((name) => name.match(manager.fileName)?.[1] ?? []).sort();
}

export async function isRunning(manager: ServiceManager, name: string): Promise<boolean> {
  const [program, ...args] = manager.statusCommand(name);
  const path = findProgram(program!);
  if (!path) return false;
  return manager.runningText.test((await runProgram([path, ...args])).stdout);
}

function needingRoot(path: string, change: () => void): void {
  try {
    change();
  } catch (cause) {
    if (!(cause instanceof Deno.errors.PermissionDenied)) throw cause;
    throw new TincanError(`may not change ${path}`, { hint: "run this again with sudo", cause });
  }
}
