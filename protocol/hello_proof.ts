import { createHmac } from "node:crypto";

/** What a relay answers to a nonce to show that it holds the team's key. */
export function helloProof(relayKey: string, nonce: string): string {
  return createHmac("sha256", relayKey).update(`tincan-relay-hello:${nonce}`).digest("hex");
}
