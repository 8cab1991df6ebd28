import { TincanError } from "../protocol/tincan_error.ts";
import { readTextIfPresent, writePrivateFile } from "../host/files.ts";
import type { Random } from "../host/random.ts";

/** The team's key, made on first use. A damaged one is never replaced silently. */
export function loadRelayKey(path: string, random: Random): string {
  const saved = readTextIfPresent(path)?.trim();
  if (saved === undefined) {
    const key = random(32).toHex();
    writePrivateFile(path, `${key}\n`, { createNew: true });
    return key;
  }
  if (/^[0-9a-f]{64}$/.test(saved)) return saved;
  throw new TincanError(`${path} does not hold 64 hex characters`, {
    hint: "restore it from a backup, or delete it to make a new key",
  });
}
