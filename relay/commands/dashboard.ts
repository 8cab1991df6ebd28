import type { Transport } from "../../protocol/client.ts";
import { explain, hasCode, TincanError } from "../../protocol/errors.ts";
import { type MailboxName, VERSION_HEADER } from "../../protocol/wire.ts";
import { VERSION } from "../../host/build.ts";
import { integerFlag } from "../../host/cli/arguments.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { report, warn } from "../../host/cli/terminal.ts";
import { openLockFile, readTextIfPresent, writePrivateFile } from "../../host/files.ts";
import { stderrLog } from "../../host/log.ts";
import { dirname } from "../../host/pathname.ts";
import { expandPath } from "../../host/paths.ts";
import { systemRandom } from "../../host/random.ts";
import { sha256 } from "../../host/sha256.ts";
import { stopSignal, whenAborted } from "../../host/signals.ts";
import { ADMIN_OPTIONS, adminConnection, type AdminFlags } from "../../client/admin_connection.ts";
import { tincanHome } from "../../client/apps/records.ts";
import { homeMailboxDir } from "../../client/home/sessions.ts";
import type { Connection } from "../../client/http/connection.ts";
import { jsonIn, networkFailure } from "../../client/http/failures.ts";
import { checkOnePlace, roomInUse } from "../../client/open_agent.ts";
import { isInRoom, loadProfile, PLACE_OPTIONS } from "../../client/profile.ts";
import { errorPage } from "../dashboard/frame.ts";
import {
  DASHBOARD_PATH,
  isDashboardPath,
  MAILBOXES_HEADER,
  PAGE_HEADER,
} from "../dashboard/paths.ts";
import { roomTransport } from "../room/room_transport.ts";
import { refuseBrowsers } from "../serve/browser_guard.ts";
import { serveTcp, withoutPrefix } from "../serve/http_server.ts";

/** How to reach each mailbox as its owner. The link leads to the first. */
type Mailboxes = Map<MailboxName, Transport>;

/** Kept from run to run, so that a bookmark lasts. */
interface Link {
  port: number;
  secret: string;
}

export const dashboardCommand = defineCommand({
  usage: "",
  description:
    "Serves the dashboard on this machine, behind a secret link, until it is stopped.\n" +
    "It shows your team, home and this project's room. The link stays the same from run to run.\n" +
    "An admin device can also open /ui on the relay itself.",
  options: {
    port: { value: "N", help: "the loopback port (default: the last one, or any free one)" },
    "new-link": { help: "make a new secret link, which ends the old one" },
    here: PLACE_OPTIONS.here,
    room: PLACE_OPTIONS.room,
    ...ADMIN_OPTIONS,
  },
  examples: ["tincan dashboard", "tincan dashboard --room"],
  async run({ flags }) {
    checkOnePlace(flags);
    const port = integerFlag(flags, "port", { max: 65535 });
    const roomDir = isInRoom(flags) ? dirname(loadProfile(flags).path) : undefined;
    const { mailboxes, offered } = await mailboxesFor(flags, roomDir);
    const named = flags.here
      ? "home"
      : roomDir ?? flags.relay ?? (flags.socket && expandPath(flags.socket));
    const file = tincanHome("dashboard", `${sha256(named ?? "").slice(0, 16)}.json`);
    using lock = openLockFile(`${file}.lock`);
    const isFirst = lock.tryLockSync(true);
    if (flags["new-link"] && !isFirst) {
      throw new TincanError("another `tincan dashboard` serves the old link", {
        hint: "stop it first",
      });
    }
    const saved = flags["new-link"] ? undefined : jsonIn<Link>(readTextIfPresent(file) ?? "");

    const stopped = stopSignal();
    const serve = ({ port, secret }: Link): Link => {
      const listening = { hostname: "127.0.0.1", port, log: stderrLog(flags) };
      const { addr } = serveTcp(
        listening,
        (request, _info, limits) =>
          passOn(request, { secret, mailboxes, offered }, () => {
            limits.recognise("dashboard");
            if (request.method === "POST") limits.allowUpload();
          }),
      );
      return { port: addr.port, secret };
    };
    const fresh = { port: port ?? 0, secret: systemRandom(24).toHex() };
    let link: Link;
    try {
      link = serve(saved ? { ...saved, port: port ?? saved.port } : fresh);
    } catch (error) {
      if (!saved || port !== undefined) throw error;
      // Whatever has the port may have been sent the old secret, by a page that was left open.
      link = serve(fresh);
      warn(
        `port ${saved.port} is in use, so this link is ${isFirst ? "new" : "for this run only"}`,
      );
    }
    if (isFirst) writePrivateFile(file, JSON.stringify(link));

    const url = `http://127.0.0.1:${link.port}/${link.secret}/${offered[0]}${DASHBOARD_PATH}`;
    const text = `The dashboard is at ${url}\n` +
      "Whoever has that link on this machine is an admin while this runs. Stop it with Ctrl-C.";
    await report(flags, { url }, text);
    await whenAborted(stopped);
  },
});

/** The mailbox that the flags name, or else all that there are. Those `offered` are in the menu. */
async function mailboxesFor(
  flags: AdminFlags,
  namedRoom: string | undefined,
): Promise<{ mailboxes: Mailboxes; offered: MailboxName[] }> {
  const only = (name: MailboxName, transport: Transport) => ({
    mailboxes: new Map([[name, transport]]),
    offered: [name],
  });
  if (flags.here) return only("home", roomTransport(homeMailboxDir()));
  if (namedRoom) return only("room", roomTransport(namedRoom));
  const checkTeam = (): Promise<unknown> =>
    adminConnection({ flags }).call("GET", "/v1/admin/urls");
  if (flags.socket || flags.relay) {
    // Fails here, rather than in the browser, if the relay is down or this is no admin.
    await checkTeam();
    return only("team", teamTransport(flags));
  }

  const room = roomInUse();
  const mailboxes: Mailboxes = new Map([
    ["team", teamTransport(flags)],
    ["home", roomTransport(homeMailboxDir())],
  ]);
  if (room) mailboxes.set("room", roomTransport(room));
  const offered = [...mailboxes.keys()];
  try {
    await checkTeam();
  } catch (error) {
    if (!(error instanceof TincanError)) throw error;
    const hasNoTeam = hasCode(error, "no_relay");
    if (!hasNoTeam) warn(`the team cannot be shown: ${explain(error)}`);
    if (hasNoTeam || hasCode(error, "not_admin")) offered.shift();
  }
  return { mailboxes, offered };
}

/** After a failure it looks for the relay anew, since a stopped one takes its admin socket with it. */
function teamTransport(flags: AdminFlags): Transport {
  let connection: Connection | undefined;
  return async (path, init) => {
    const { transport, address } = (connection ??= adminConnection({ flags })).options;
    try {
      const response = await transport(path, init);
      if (response.status === 403) connection = undefined;
      return response;
    } catch (error) {
      connection = undefined;
      throw error instanceof TincanError ? error : networkFailure(address, error);
    }
  };
}

/**
 * Passes the dashboard's calls, and no others, to a mailbox.
 * The secret is in the path because a cookie would also go to every other port on this machine.
 */
async function passOn(
  received: Request,
  { secret, mailboxes, offered }: { secret: string; mailboxes: Mailboxes; offered: MailboxName[] },
  onAdmitted: () => void,
): Promise<Response> {
  const request = withoutPrefix(received, `/${secret}`);
  const { pathname, search } = new URL((request ?? received).url);
  const [, name = "", path = ""] = pathname.match(/^\/(\w+)(.*)/) ?? [];
  const mailbox = name as MailboxName;
  const transport = request && isDashboardPath(path) && mailboxes.get(mailbox);
  const place = transport ? { mailbox, mailboxes: offered.join() } : undefined;
  try {
    if (!transport) {
      throw new TincanError("this is not the dashboard's link", {
        status: 403,
        code: "wrong_link",
        hint: "open the one that `tincan dashboard` printed",
      });
    }
    refuseBrowsers(
      new Request(new URL(path, request.url), {
        method: request.method,
        headers: request.headers,
      }),
      ["127.0.0.1", "localhost"],
    );
    onAdmitted();
    const { method, body, signal } = request;
    const headers = new Headers({
      [VERSION_HEADER]: VERSION,
      [MAILBOXES_HEADER]: offered.join(),
      "Content-Type": request.headers.get("Content-Type") ?? "application/json",
    });
    if (request.headers.has(PAGE_HEADER)) headers.set(PAGE_HEADER, "1");
    return await transport(path + search, { method, headers, body, signal });
  } catch (error) {
    if (!(error instanceof TincanError)) throw error;
    // Not thrown, which would log it again at each of the page's refreshes.
    if (!received.headers.has(PAGE_HEADER)) return await errorPage(error, received, place);
    const { status = 503, code, hint } = error.details;
    return Response.json({ error: error.message, code, hint }, { status });
  }
}
