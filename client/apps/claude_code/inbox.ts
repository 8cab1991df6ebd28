/** Posting a message to a Claude Code session, and learning what became of it. */
import { SECOND } from "../../../protocol/duration.ts";
import { explain, TincanError } from "../../../protocol/errors.ts";
import { deadline, sleep, systemClock } from "../../../host/async.ts";
import { warn } from "../../../host/cli/terminal.ts";
import { removeIfPresent } from "../../../host/files.ts";
import { dirname, join } from "../../../host/pathname.ts";
import { env } from "../../../host/paths.ts";
import { sha256 } from "../../../host/sha256.ts";
import { attributeValue, type Delivery, type Outgoing, sessionClosed } from "../live_session.ts";
import { readRecord } from "../records.ts";
import { connectTo, isListening, linesOf, writeLines } from "../sockets.ts";
import { jsonIn } from "../../http/failures.ts";
import { ownSocket } from "./paths.ts";

/** Claude Code reports a hold in about 40 ms, and nothing if it accepts. This much silence is a yes. */
const STATUS_WAIT_MS = 2 * SECOND;
/** A busy session shows no sign of a yes, so its sender waits only this long, and hears of a later hold. */
const BUSY_WAIT_MS = 120;
const RECHECK_MS = 10;
const LONGEST_SENDER = 64;

export interface Inbox {
  socket: string;
  pid: number;
  /** The session's record in its config dir. Its key is in a file beside it. */
  recordPath: string;
}

/** Posts to a session's inbox socket, and waits just long enough to learn of a hold. */
export async function postToInbox(inbox: Inbox, message: Outgoing): Promise<Delivery> {
  const before = readRecord(inbox.recordPath);
  const sender = attributeValue(message.from).slice(0, LONGEST_SENDER);
  const content =
    `<cross-session-message from-name="${sender}">\n${message.text}\n</cross-session-message>`;
  using cleanup = new DisposableStack();
  const status = cleanup.use(await post(inbox, content));

  const hasStartedTurn = (): boolean => {
    const now = readRecord(inbox.recordPath);
    return before.status === "idle" &&
      (now.status === "busy" ||
        (now.status === "idle" && now.statusUpdatedAt! > before.statusUpdatedAt!));
  };
  const isBusy = before.status !== "idle";
  const until = performance.now() + (isBusy ? BUSY_WAIT_MS : STATUS_WAIT_MS);
  while (performance.now() < until && !status.latest && !hasStartedTurn()) {
    await sleep(systemClock, RECHECK_MS);
  }
  if (!status.latest && !await isListening(inbox.socket)) throw sessionClosed();
  const { latest } = status;
  if (latest && !latest.delivered && !latest.held) throw new TincanError(latest.notice!);
  if (latest ? latest.held : isBusy) {
    cleanup.move();
    status.awaitVerdict(message.onVerdict);
  }
  return latest ?? { delivered: true };
}

/** Writes to a session's inbox socket. The caller must dispose of the result. */
export async function post(inbox: Inbox, content: string): Promise<StatusSocket> {
  using connection = await connectTo(inbox.socket);
  if (!connection) throw sessionClosed();
  const auth = credentialsFor(inbox);
  using cleanup = new DisposableStack();
  const status = cleanup.use(new StatusSocket(dirname(inbox.socket)));
  const frame = {
    type: "user",
    message: { role: "user", content },
    priority: "next",
    // Status frames name their message only if its id is a UUID.
    msg_id: crypto.randomUUID(),
    from: `uds:${status.path}`,
  };
  await deadline("Claude Code", writeLines(connection, { type: "auth", ...auth }, frame));
  cleanup.move();
  return status;
}

function credentialsFor({ socket, pid, recordPath }: Inbox): object {
  // Claude Code gives its own servers a token for posting to their session.
  const token = socket === ownSocket() && env("CLAUDE_CODE_MESSAGING_TOKEN");
  if (token) return { token };
  const name = `${pid}.${sha256(socket)}.key`;
  const { peerToken, procStart, pidDomain } = readRecord(join(dirname(recordPath), name));
  if (peerToken) return { peerToken, procStart, pidDomain };
  throw new TincanError(`that session's key is missing from ${dirname(recordPath)}`, {
    hint: "its user must restart it",
  });
}

const HELD = "Held, not delivered: that session's user must approve it in their terminal. " +
  "Do not send it again.";

/** Where Claude Code reports on one message. It writes only to sockets in its own folder. */
export class StatusSocket {
  readonly path: string;
  latest?: Delivery;
  readonly #listener: Deno.UnixListener;
  #onVerdict?: (delivery: Delivery) => void;
  #isOpen = true;

  constructor(socketDir: string) {
    this.path = join(socketDir, `tincan-${crypto.randomUUID().slice(0, 8)}.sock`);
    this.#listener = Deno.listen({ transport: "unix", path: this.path });
    addEventListener("unload", this.#close);
    this.#serve().catch((error) => warn(`lost track of a message's status: ${explain(error)}`));
  }

  /** Passes on what is said from now on, until silence means yes, the user decides, or this process ends. */
  awaitVerdict(onVerdict?: (delivery: Delivery) => void): void {
    this.#listener.unref();
    if (!this.latest) systemClock.after(STATUS_WAIT_MS, () => this.latest ?? this.#close());
    this.#onVerdict = (delivery) => {
      if (!delivery.held) this.#close();
      onVerdict?.(delivery);
    };
  }

  [Symbol.dispose](): void {
    this.#close();
  }

  readonly #close = (): void => {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    removeEventListener("unload", this.#close);
    this.#listener.close();
    removeIfPresent(this.path);
  };

  async #serve(): Promise<void> {
    for await (const connection of this.#listener) {
      for await (const line of linesOf(connection.readable)) {
        const frame = jsonIn<{ action?: string; status?: string }>(line);
        if (frame?.action !== "peer_message_status") continue;
        this.latest = deliveryOf(typeof frame.status === "string" ? frame.status : "");
        this.#onVerdict?.(this.latest);
        break;
      }
    }
  }
}

function deliveryOf(status: string): Delivery {
  if (status === "delivered") return { delivered: true };
  if (status === "held") return { delivered: false, held: true, notice: HELD };
  return { delivered: false, notice: `that session did not take it (${status}); tell your user` };
}
