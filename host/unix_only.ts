/** What tincan does not do on Windows, where Deno has no Unix sockets. */
import { TincanError } from "../protocol/errors.ts";
import { IS_WINDOWS } from "./build.ts";

/** Why `what` cannot be done here, or undefined if it can. */
export function unixOnly(what: string, need = "a Unix socket"): string | undefined {
  return IS_WINDOWS ? `${what} needs ${need}, so on Windows run tincan in WSL for that` : undefined;
}

export function refuseOnWindows(what: string, need?: string): void {
  const reason = unixOnly(what, need);
  if (reason) throw new TincanError(reason);
}
