import type { Hash } from "node:crypto";
import { sha256 as portableSha256 } from "@noble/hashes/sha2.js";
import { toBytes } from "../protocol/bytes.ts";
import { MIB } from "../protocol/limits.ts";

/** node:crypto is many times faster, but loading it takes as long as hashing this much without it. */
const NATIVE_AFTER_BYTES = 4 * MIB;

let bytesHashed = 0;

function isWorthNative(bytes: number): boolean {
  bytesHashed += bytes;
  return bytesHashed > NATIVE_AFTER_BYTES;
}

const nativeSha256 = (): Hash => process.getBuiltinModule("node:crypto").createHash("sha256");

/** For data that comes in pieces. `size` is the total, if that is known. */
export function createSha256(
  size = Infinity,
): { update(bytes: Uint8Array): unknown; digest(): Uint8Array } {
  return isWorthNative(size) ? nativeSha256() : portableSha256.create();
}

/** The SHA-256 of the parts, one after another, in hex. */
export function sha256(...parts: (string | Uint8Array)[]): string {
  if (isWorthNative(parts.reduce((sum, { length }) => sum + length, 0))) {
    // Strings in and out: collecting the buffers of many small hashes pauses a process for 90 ms.
    return parts.reduce((hash, part) => hash.update(part), nativeSha256()).digest("hex");
  }
  const hash = portableSha256.create();
  for (const part of parts) hash.update(typeof part === "string" ? toBytes(part) : part);
  return hash.digest().toHex();
}

/** The same, as bytes. */
export function sha256Bytes(...parts: (string | Uint8Array)[]): Uint8Array {
  return Uint8Array.fromHex(sha256(...parts));
}

export async function sha256OfFile(path: string): Promise<string> {
  const hash = createSha256();
  const buffer = new Uint8Array(MIB);
  using file = await Deno.open(path);
  for (let size = await file.read(buffer); size !== null; size = await file.read(buffer)) {
    hash.update(buffer.subarray(0, size));
  }
  return hash.digest().toHex();
}
