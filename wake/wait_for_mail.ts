import { SECOND } from "../protocol/duration.ts";
import { MAX_HOLD_SECONDS } from "../protocol/limits.ts";
import { newKey, type Waiting } from "../client/agent_client.ts";
import type { Show } from "../client/operations/show.ts";
import { hasNews, type Mail, takeMail } from "../client/operations/take_mail.ts";
import type { Session } from "../client/session.ts";
import { persist } from "./persist.ts";

/**
 * Waits, through any outage, until there is mail, and shows it. Requests are taken; replies stay
 * unseen. Gives false if the time ran out first.
 */
export async function waitForMail(
  session: Session,
  { until, signal }: Waiting,
  show: Show<Mail>,
): Promise<boolean> {
  const { clock } = session;
  const taker = newKey();
  const holdOnce = (): Promise<Mail> =>
    takeMail(session, {
      until: Math.min(until, clock.now() + MAX_HOLD_SECONDS * SECOND),
      signal,
      taker,
      leaveRepliesUnseen: true,
    }, async (mail) => {
      if (hasNews(mail)) await show(mail);
    });
  do {
    if (hasNews(await persist(session, { until, signal }, holdOnce))) return true;
  } while (clock.now() < until);
  return false;
}
