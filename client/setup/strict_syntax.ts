/** tincan reads every dialect of JSON. An app reads only its own, and drops or refuses the rest. */
import { parse } from "@humanwhocodes/momoa";
import { ifPresent } from "../../host/files.ts";
import { resolve } from "../../host/pathname.ts";
import type { App, JsonExtra } from "../apps/app.ts";
import { formatOf } from "./config_file.ts";
import { json } from "./formats/json.ts";

export interface RejectedFile {
  file: string;
  /** It quotes nothing from the file. */
  problem: string;
}

/** Those of the files that tincan could read which are this app's, and which it cannot read. */
export function rejectedFiles({ label, config }: App, readable: string[]): RejectedFile[] {
  const own = [...config.userFiles(), ...config.projectFiles.map((file) => resolve(file))];
  return readable.filter((file) => own.includes(file) && formatOf(file) === json).flatMap(
    (file) => {
      const fault = faultIn(
        ifPresent(() => Deno.readTextFileSync(file)) ?? "",
        config.jsonExtras ?? [],
      );
      return fault ? { file, problem: `${label} cannot read ${file}, because of ${fault}` } : [];
    },
  );
}

function faultIn(whole: string, extras: readonly JsonExtra[]): string | undefined {
  const text = whole.replace(/^\ufeff/, "");
  if (text !== whole && !extras.includes("bom")) return "the byte order mark (BOM) at its start";
  if (extras.includes("json5") || !text.trim() || isPlainJson(text)) return undefined;
  const faultLine = (comments: boolean, allowTrailingCommas: boolean): number | undefined => {
    try {
      parse(text, { mode: comments ? "jsonc" : "json", allowTrailingCommas });
    } catch (error) {
      return (error as { line: number }).line;
    }
  };
  const [comments, commas] = [extras.includes("comments"), extras.includes("trailing commas")];
  const line = faultLine(comments, commas);
  if (line === undefined) return undefined;
  const what = faultLine(true, commas) !== line
    ? "a comment"
    : faultLine(comments, true) !== line
    ? "a trailing comma"
    : "what is not JSON";
  return `${what} near line ${line}`;
}

/** Many times faster than the other parser, which counts for Claude Code's file. */
function isPlainJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
