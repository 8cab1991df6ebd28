import { isAbsolute, join } from "node:path";
import { ifPresent } from "../../host/files.ts";
import { env, homeDir } from "../../host/paths.ts";

const DEFAULT_ALLOWED = ["Documents/Codex", "code", "tincan-codex"];

function realFolder(path: string): string | undefined {
  const real = isAbsolute(path) ? ifPresent(() => Deno.realPathSync(path)) : undefined;
  return real && Deno.statSync(real).isDirectory ? real : undefined;
}

const pathsIn = (list: string): string[] => list.split(":").map((p) => p.trim()).filter(Boolean);

/**
 * The extra folders that Codex may write in: those of TINCAN_CODEX_WRITE_ROOTS that really are,
 * links and `..` resolved, under an allowed root. Only the owner's environment decides this.
 */
export function codexWriteRoots(warn: (text: string) => void): string[] {
  const named = env("TINCAN_CODEX_ALLOWED_ROOTS");
  const allowed = (named ? pathsIn(named) : DEFAULT_ALLOWED.map((dir) => join(homeDir(), dir)))
    .flatMap((root) => realFolder(root) ?? []);
  return pathsIn(env("TINCAN_CODEX_WRITE_ROOTS") ?? "").flatMap((wanted) => {
    const real = realFolder(wanted);
    if (real && allowed.some((root) => `${real}/`.startsWith(join(root, "/")))) return real;
    const why = real
      ? "is outside the allowed roots; TINCAN_CODEX_ALLOWED_ROOTS sets them"
      : "is not the absolute path of a folder";
    warn(`Codex may not write in ${wanted}, which ${why}`);
    return [];
  });
}
