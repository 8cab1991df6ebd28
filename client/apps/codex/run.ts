/** How `listen --run` starts Codex. */
import { ifPresent } from "../../../host/files.ts";
import { delimiter, isAbsolute, join } from "../../../host/pathname.ts";
import { env, homeDir } from "../../../host/paths.ts";
import type { Preset } from "../app.ts";
import { problemIn } from "../headless.ts";
import { MAIL_PROMPT, workDir } from "../preset.ts";
import { KNOWN_ERRORS, serverOptions } from "./options.ts";

const DEFAULT_ALLOWED = ["Documents/Codex", "code", "tincan-codex"];

const PROMPT = `${MAIL_PROMPT} If a request continues earlier work, do not guess its checkout: ` +
  "run `tincan history codex --list 20 --all` to find that thread, its date and its folder, and " +
  "work there. If the sandbox will not let you write there, say so in your reply.";

export const headless: Preset = {
  programs: ["codex"],
  launch(server, warn) {
    const cwd = workDir("TINCAN_CODEX_WORKDIR", "tincan-codex");
    // deno-fmt-ignore
    const command = [
      "codex", "exec",
      "--sandbox", "workspace-write",
      "-c", "approval_policy=never",
      "-c", "sandbox_workspace_write.network_access=true",
      "--skip-git-repo-check",
      "--cd", cwd,
      ...writeRoots(warn).flatMap((root) => ["--add-dir", root]),
      ...serverOptions(server),
      PROMPT,
    ];
    return { command, cwd };
  },
  diagnose: (lastErrors) => problemIn(lastErrors, KNOWN_ERRORS),
};

function realFolder(path: string): string | undefined {
  const real = isAbsolute(path) ? ifPresent(() => Deno.realPathSync(path)) : undefined;
  return real && Deno.statSync(real).isDirectory ? real : undefined;
}

const pathsIn = (list: string): string[] =>
  list.split(delimiter).map((p) => p.trim()).filter(Boolean);

/**
 * The extra folders that Codex may write in: those of TINCAN_CODEX_WRITE_ROOTS that are under an
 * allowed root once links and `..` are resolved. Only the owner's environment decides this.
 */
function writeRoots(warn: (text: string) => void): string[] {
  const named = env("TINCAN_CODEX_ALLOWED_ROOTS");
  const allowed = (named ? pathsIn(named) : DEFAULT_ALLOWED.map((dir) => join(homeDir(), dir)))
    .flatMap((root) => realFolder(root) ?? []);
  return pathsIn(env("TINCAN_CODEX_WRITE_ROOTS") ?? "").flatMap((wanted) => {
    const real = realFolder(wanted);
    if (real && allowed.some((root) => join(real, "/").startsWith(join(root, "/")))) return real;
    const why = real
      ? "is outside the allowed roots; TINCAN_CODEX_ALLOWED_ROOTS sets them"
      : "is not the absolute path of a folder";
    warn(`Codex may not write in ${wanted}, which ${why}`);
    return [];
  });
}
