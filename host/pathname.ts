/**
 * The everyday functions of node:path. Importing that module loads 50 of Deno's scripts, which adds
 * a third to the time of an empty one. So only Windows, whose rules are many, does.
 */
import { IS_WINDOWS } from "./build.ts";

const withoutLastSlashes = (path: string): string => path.replace(/(?<!\/)\/+$/, "");

/** Removes `.`, `..` and repeated slashes. */
function normalize(path: string): string {
  const root = path.startsWith("/") ? "/" : "";
  const names: string[] = [];
  for (const name of path.split("/")) {
    if (name === "" || name === ".") continue;
    if (name !== "..") names.push(name);
    else if (names.length > 0 && names.at(-1) !== "..") names.pop();
    else if (!root) names.push(name);
  }
  const normal = root + names.join("/") || ".";
  return path.endsWith("/") && normal !== "/" ? `${normal}/` : normal;
}

const posix = {
  sep: "/",
  delimiter: ":",
  isAbsolute: (path: string): boolean => path.startsWith("/"),
  join: (...parts: string[]): string => normalize(parts.filter((part) => part !== "").join("/")),
  resolve(...parts: string[]): string {
    const last = parts.findLastIndex(posix.isAbsolute);
    const path = posix.join(...last < 0 ? [Deno.cwd(), ...parts] : parts.slice(last));
    return withoutLastSlashes(path) || "/";
  },
  dirname(path: string): string {
    const end = withoutLastSlashes(path).lastIndexOf("/");
    return end > 0 ? path.slice(0, end) : posix.isAbsolute(path) ? "/" : ".";
  },
  basename(path: string, suffix = ""): string {
    const name = withoutLastSlashes(path).split("/").at(-1)!;
    return name !== suffix && name.endsWith(suffix)
      ? name.slice(0, name.length - suffix.length)
      : name;
  },
};

export const { basename, delimiter, dirname, isAbsolute, join, resolve, sep }: typeof posix =
  IS_WINDOWS ? process.getBuiltinModule("node:path") : posix;
