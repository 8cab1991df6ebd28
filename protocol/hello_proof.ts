import { createHmac } from "node:crypto";

/** What a relay answers to a nonce to show that it holds the team's key. */
export function helloProof(relayKey: string, nonce: string): string {
  return createHmac("sha256", relayKey).update(`tincan-relay-hello:${nonce}`).digest("hex");
}

/**
 * The same, and that `origin` is its own address. Any peer can get a `helloProof` by passing the
 * nonce on to the real relay, but the relay will not vouch for that peer's address.
 */
export function addressProof(relayKey: string, nonce: string, origin: string): string {
  return createHmac("sha256", relayKey).update(`tincan-relay-at:${origin}\n${nonce}`).digest("hex");
}
