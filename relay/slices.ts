import type { Database } from "./store/database.ts";

/** Long enough to be efficient, and far too short for a waiting caller to notice. */
const SLICE_MS = 5;

/**
 * Lets waiting calls in. It takes a timer: after `setImmediate`, or a commit, Deno does not look at
 * its sockets.
 */
export function letCallsIn(): Promise<void> {
  return new Promise((resume) => setTimeout(resume, 1));
}

/**
 * The pause between a long job's commits. Such a job changes pages all over the file, and left to
 * pile up they would make one checkpoint of a tenth of a second.
 */
export async function betweenCommits(db: Database): Promise<void> {
  await letCallsIn();
  db.checkpoint();
  await letCallsIn();
}

/** Paces a long job, which awaits `step()` after each small piece of its work. */
export class Slices {
  #endsAt = performance.now() + SLICE_MS;

  get isOver(): boolean {
    return performance.now() >= this.#endsAt;
  }

  async step(): Promise<void> {
    if (!this.isOver) return;
    await letCallsIn();
    this.#endsAt = performance.now() + SLICE_MS;
  }
}

/** How many requests a job may change in one commit. */
export const REQUESTS_PER_COMMIT = 10;
