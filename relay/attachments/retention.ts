import type { Mailbox } from "../engine.ts";

/** Deletes the files whose time is up, and any that a crash left without a record. */
export async function applyRetention(
  { store, shelf, clock }: Mailbox,
  { strayAfterMs = 0 } = {},
): Promise<void> {
  await store.db.write(() => store.attachments.markOverdueDeleted(clock.now()));
  for (const id of shelf.ids()) {
    const file = store.attachments.withId(id);
    const isStray = !file && !shelf.arriving.has(id) && shelf.ageMs(id) >= strayAfterMs;
    if (file?.deleted || isStray) shelf.remove(id);
  }
}
