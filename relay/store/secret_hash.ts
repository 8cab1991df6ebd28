import { createHash } from "node:crypto";

/** What is stored in place of a code or token. */
export function secretHash(secret: string): string {
  return createHash("sha256").update(secret).digest("hex");
}
