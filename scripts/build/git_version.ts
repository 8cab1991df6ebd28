import { join } from "node:path";
import { exists } from "../../host/files.ts";
import { mustRun, ROOT } from "./must_run.ts";

/** `1.2.0` at the tag v1.2.0, and `1.2.0+5.g1a2b3c4` five commits on. Before any tag, 0.0.0. */
export async function gitVersion(): Promise<string> {
  if (!exists(join(ROOT, ".git"))) return "0.0.0";
  const options = ["--tags", "--match", "v[0-9]*", "--long", "--always"];
  const described = await mustRun(["git", "describe", ...options]);
  const [, tag = "0.0.0", after, hash] = described.match(/^(?:v(.+)-(\d+)-g)?([0-9a-f]+)$/)!;
  const commits = after ?? await mustRun(["git", "rev-list", "--count", "HEAD"]);
  return commits === "0" ? tag : `${tag}+${commits}.g${hash}`;
}
