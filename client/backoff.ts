import { SECOND } from "../protocol/duration.ts";

/** A pause that grows with the outage: quick after a restart, 30 s at most, and never in step. */
export function backoff(outageMs: number): number {
  return Math.min(30 * SECOND, Math.max(100, outageMs / 4)) * (0.5 + Math.random() / 2);
}
