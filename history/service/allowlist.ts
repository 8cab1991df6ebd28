import { AGENT_NAME, normalizeName } from "../../protocol/names.ts";
import { explain, TincanError } from "../../protocol/tincan_error.ts";
import type { AgentRequest } from "../../protocol/wire.ts";

/** The names in an allowlist file, `*` among them. Throws if any part of it cannot be read. */
export function readAllowlist(path: string): Set<string> {
  const hint = "until the owner corrects it, everyone is declined";
  let text: string;
  try {
    text = new TextDecoder().decode(Deno.readFileSync(path));
  } catch (cause) {
    throw new TincanError(`cannot read ${path}: ${explain(cause)}`, { hint, cause });
  }
  const names = new Set<string>();
  for (const [index, line] of text.split(/\r\n?|\n/).entries()) {
    for (const name of line.replace(/#.*/, "").split(/[\s,]+/).filter(Boolean).map(normalizeName)) {
      if (name !== "*" && !AGENT_NAME.test(name)) {
        throw new TincanError(`line ${index + 1} of ${path} is not agents' names in UTF-8`, {
          hint,
        });
      }
      names.add(name);
    }
  }
  return names;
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
