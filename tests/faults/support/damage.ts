/** Breaking the promise on purpose, to show that the ledger's checks can fail. */
import assert from "node:assert/strict";

/** Changes every reply and stores it twice, and leaves every ask claimed. */
export const DAMAGE = `
  UPDATE messages SET body = x'21' WHERE generation > 0;
  INSERT INTO messages (request_seq, generation, body, attachments, created_at)
    SELECT request_seq, generation + 100, body, attachments, created_at FROM messages
    WHERE generation > 0;
  UPDATE requests SET status = 'claimed';`;

export const BREACHES_OF_DAMAGE = [
  /^lost: the reply/,
  /^duplicated: a reply/,
  /^altered: a reply read/,
  /^altered: .* nobody made/,
  /^stuck: .* is claimed/,
  /^audit/,
];

export function assertReported(problems, breaches) {
  const isReported = (breach) => problems.some((problem) => breach.test(problem));
  assert.deepEqual(breaches.filter((breach) => !isReported(breach)), []);
}
