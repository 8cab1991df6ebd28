import { hasStatus, TincanError } from "../../protocol/errors.ts";
import { pathPart } from "../../protocol/checks.ts";
import { MINUTE } from "../../protocol/duration.ts";
import { OWNER_NAME } from "../../protocol/names.ts";
import { refuse } from "../../protocol/refusals.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { escapeText, report } from "../../host/cli/terminal.ts";
import { exists, filesUnder, namesInDir, removeIfPresent } from "../../host/files.ts";
import { basename, dirname, join } from "../../host/pathname.ts";
import { findRoom, ROOM_DATABASE } from "../../host/paths.ts";
import {
  ADMIN_OPTIONS,
  adminConnection,
  type AdminFlags,
  openViews,
} from "../../client/admin_connection.ts";
import { tincanHome } from "../../client/apps/records.ts";
import { mainConfigPath } from "../../client/config.ts";
import { eraseFromLog } from "../../client/home/message_log.ts";
import { homeMailboxDir } from "../../client/home/sessions.ts";
import { HttpClient } from "../../client/http/http_client.ts";
import type { Connecting } from "../../client/open_agent.ts";
import { PLACE_OPTIONS } from "../../client/profile.ts";
import { findRequest, forget, type Forgotten } from "../forget.ts";
import { currentRoom } from "../room/room.ts";

type Invocation = Connecting & { flags: AdminFlags };
type Outcome = Forgotten & { mailbox: string };

/** The id that `tincan messages` shows. */
const PEER_MESSAGE = /^msg_[0-9a-f]+$/;

export const forgetCommand = defineCommand({
  usage: "<id...>",
  description:
    "Erases a request's text, replies, notes and files for good, and cancels it if it is open.\n" +
    "Who asked whom, and when, stays in the audit log. On a team, admins only.",
  options: { ...ADMIN_OPTIONS, here: PLACE_OPTIONS.here, room: PLACE_OPTIONS.room },
  examples: ["tincan forget 3f2a9c0d41b7e6a85c10"],
  async run(invocation) {
    const outcomes: Outcome[] = [];
    for (const typed of invocation.args) {
      const id = typed.trim().toLowerCase();
      const forgetting = PEER_MESSAGE.test(id)
        ? forgetPeerMessage(id)
        : forgetRequest(invocation, id);
      outcomes.push(
        await forgetting.catch((error) => Promise.reject(aboutId(error, id, outcomes))),
      );
    }
    const ids = outcomes.map(({ id }) => id);
    const copies = new Set(outcomes.flatMap(({ copies }) => copies)).difference(new Set(ids));
    const lines = [
      ...outcomes.map(({ id, mailbox, cancelled }) =>
        `${cancelled ? "Cancelled and erased" : "Erased"} ${id} (${mailbox}).`
      ),
      ...copies.size > 0
        ? [`The same text went to others too. Next: tincan forget ${[...copies].join(" ")}`]
        : [],
      "Backups, and any agent that has read it, still have it: replace a secret that was in it.",
    ];
    await report(invocation.flags, { forgotten: outcomes }, escapeText(lines.join("\n")));
  },
});

function aboutId(error: unknown, id: string, done: Outcome[]): unknown {
  if (!(error instanceof TincanError)) return error;
  const before = done.length > 0 ? "; the ids before it were erased" : "";
  const hint = error.details.code === "no_such_request"
    ? "`tincan log` shows ids, and --room DIR names another project's room"
    : error.details.hint;
  return new TincanError(`${id}: ${error.message}${before}`, { hint, cause: error });
}

async function forgetRequest(invocation: Invocation, typed: string): Promise<Outcome> {
  const { flags } = invocation;
  const names = openViews(invocation).map(({ name }) => name);
  const found: { mailbox: string; id: string; dir?: string }[] = [];
  for (const mailbox of names.filter((name) => name !== "team")) {
    const dir = mailbox === "home" ? homeMailboxDir() : findRoom(flags.room);
    if (!exists(join(dir, ROOM_DATABASE))) continue;
    const request = findRequest((await currentRoom(dir)).mailbox, typed);
    if (request) found.push({ mailbox, id: request.id, dir });
  }
  // The start of an id may fit a request in each mailbox, and erasing cannot be undone.
  if (names.includes("team") && found.length > 0 && found[0]!.id !== typed) {
    await new HttpClient(adminConnection(invocation)).trace(typed).then(
      () => found.push({ mailbox: "team", id: `${typed} with --socket or --relay` }),
      (error) => hasStatus(error, 404) || Promise.reject(error),
    );
  }
  if (found.length > 1) throw refuse.ambiguousId(typed, found.map(({ id }) => id));

  const [local] = found;
  if (!local && !names.includes("team")) throw refuse.noSuchRequest();
  const forgotten = local
    ? await forget((await currentRoom(local.dir!)).mailbox, OWNER_NAME, local.id)
    : await adminConnection(invocation).call<Forgotten>(
      "POST",
      `/v1/admin/requests/${pathPart(typed)}/forget`,
      { idleMs: MINUTE },
    );
  await removeCopies(forgotten, local?.dir ?? dirname(mainConfigPath()));
  return { mailbox: local?.mailbox ?? "team", ...forgotten };
}

/** What this account's agents saved in `dir` and at home. */
async function removeCopies({ id, attachments, runs }: Forgotten, dir: string): Promise<void> {
  const isOf = (ids: string[]) => (path: string) => ids.includes(basename(path).split(".")[0]!);
  filesUnder(join(dir, "attachments"), 1).filter(isOf(attachments)).forEach(removeIfPresent);
  // Long texts are saved by their hash, so all go. They are only copies.
  filesUnder(join(dir, "attachments"), 2).filter((path) => basename(dirname(path)) === "texts")
    .forEach(removeIfPresent);
  filesUnder(tincanHome("runs")).filter(isOf(runs)).forEach(removeIfPresent);
  for (const folder of ["outbox", "refused-replies"].map((name) => join(dir, name))) {
    for (const name of namesInDir(folder).filter((name) => name.includes(`-${id}-`))) {
      Deno.removeSync(join(folder, name), { recursive: true });
    }
  }
  await eraseFromLog(tincanHome(), id);
}

/** Home has it too, unless it could not be stored there, or is too old. */
async function forgetPeerMessage(id: string): Promise<Outcome> {
  const logged = await eraseFromLog(tincanHome(), id);
  if (!logged) throw refuse.noSuchRequest();
  const home = logged.requestId ? (await currentRoom(homeMailboxDir())).mailbox : undefined;
  const forgotten = home && findRequest(home, logged.requestId!)
    ? await forget(home, OWNER_NAME, logged.requestId!)
    : { cancelled: false, attachments: [], runs: [], copies: [] };
  return { ...forgotten, id, mailbox: "home" };
}
