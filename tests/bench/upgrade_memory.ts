/** What it takes to bring a large store of the first release to today's format. */
import { DatabaseSync } from "node:sqlite";
import { extract } from "tar";
import { nthNote } from "../../relay/store/message_table.ts";
import { ROOT } from "../support/processes.ts";
import { diskDir, memoryMb } from "./measuring.ts";
import { servedTeam } from "./served_team.ts";

async function peakMbWith(megabytes) {
  using dir = diskDir();
  const file = `${ROOT}tests/stored/format1/relay.tar.gz`;
  await extract({ file, cwd: dir.path, preserveOwner: false });
  {
    using db = new DatabaseSync(`${dir.path}/relay.db`);
    db.exec(
      `WITH RECURSIVE copies(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM copies WHERE n < ${megabytes}000)
       INSERT INTO messages (request_seq, generation, body, attachments, created_at)
       SELECT 1, ${nthNote(0)} - n, CAST(hex(randomblob(500)) AS BLOB), '', 0 FROM copies`,
    );
  }
  await using team = await servedTeam(dir.path);
  return memoryMb(team.pid, "VmHWM");
}

export const upgradeMemory = {
  name: "Relay's peak memory growth, upgrading 500 MB of texts",
  unit: "MB",
  target: 100,
  runs: 1,
  measure: async () => await peakMbWith(500) - await peakMbWith(0),
};
