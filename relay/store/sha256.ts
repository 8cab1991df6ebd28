import { sha256 as digest } from "@noble/hashes/sha2.js";
import { toBytes } from "../../protocol/bytes.ts";

/** Not node:crypto, which takes longer to load than a whole room command takes to run. */
export function sha256(text: string): string {
  return digest(toBytes(text)).toHex();
}
