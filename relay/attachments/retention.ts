import type { Engine } from "../engine.ts";

/** Deletes the files whose time is up, and any that a crash left without a record. */
export async function applyRetention({ store, shelf, clock }: Engine): Promise<void> {
  await store.db.write(() => store.attachments.markOverdueDeleted(clock.now()));
  for (const id of shelf.ids()) {
    if (!shelf.arriving.has(id) && store.attachments.withId(id)?.deleted !== 0) shelf.remove(id);
  }
}
