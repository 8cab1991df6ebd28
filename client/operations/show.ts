import { explain } from "../../protocol/tincan_error.ts";
import type { Session } from "../session.ts";

/** Puts something before its reader. It must reject if the reader cannot have got it. */
export type Show<T> = (shown: T) => Promise<void>;

/** Tells the relay that mail was shown. If that fails, the only cost is seeing it again. */
export async function afterShowing(session: Session, marks: Promise<unknown>[]): Promise<void> {
  const failure = (await Promise.allSettled(marks)).find(({ status }) => status === "rejected");
  if (failure?.status !== "rejected") return;
  session.warn(`could not mark this as read, so it may come again: ${explain(failure.reason)}`);
}
