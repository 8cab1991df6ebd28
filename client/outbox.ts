/** Replies that the relay does not have yet: a folder for each, in `outbox/` beside the configs. */
import { pathPart } from "../protocol/checks.ts";
import type { Replying } from "../protocol/client.ts";
import { explain, hasCode, hasStatus, TincanError } from "../protocol/errors.ts";
import type { Reply } from "../protocol/wire.ts";
import {
  createLocked,
  ifPresent,
  lockIfFree,
  makePrivateDir,
  namesInDir,
  readTextIfPresent,
  syncPath,
  writePrivateFile,
} from "../host/files.ts";
import { basename, dirname, join } from "../host/pathname.ts";
import { newKey } from "../host/random.ts";
import { namesOf, readConfig } from "./config.ts";
import { isOutage, jsonIn, TOO_OLD } from "./http/failures.ts";
import type { HttpClient } from "./http/http_client.ts";

export interface Outgoing {
  id: string;
  status?: Reply["status"];
  body: string;
  files: { name: string; bytes: Uint8Array }[];
  /** Send the words at once if the relay will not take the files, even for lack of room. */
  filesAreOptional?: boolean;
}

/** An entry's `reply.json`. */
interface Saved extends Omit<Outgoing, "files"> {
  /** Paths inside the entry's folder. */
  files: string[];
  agent: string;
  relay: string;
  /** The config's file name, if `relay` was its saved relay, which may move. */
  config?: string;
  /** Set when the relay has refused it for good, until the agent has been told. */
  refusal?: string;
}

export interface Entry extends Saved {
  folder: string;
}

/** A kept reply that no other process sends until this is disposed. */
export interface Kept extends Disposable {
  folder: string;
  remove(): void;
}

interface Flushing extends Pick<Replying, "thenPoll"> {
  signal?: AbortSignal;
}

const RECORD = "reply.json";
const LOCK = "lock";

/** The entries of every agent whose config is in `configDir`, oldest first. */
export function entriesIn(configDir: string): Entry[] {
  const dir = join(configDir, "outbox");
  return namesInDir(dir).filter((name) => /^\d+-/.test(name)).sort()
    .flatMap((name) => readEntry(join(dir, name)) ?? []);
}

function readEntry(folder: string): Entry | undefined {
  const text = readTextIfPresent(join(folder, RECORD));
  if (text === undefined) return undefined;
  const saved = jsonIn<Saved>(text);
  if (typeof saved?.body === "string" && Array.isArray(saved.files)) return { ...saved, folder };
  // A damaged record is nobody's, so it is never sent, and the next agent to call is told.
  return { id: basename(folder), body: "", files: [], agent: "", relay: "", folder };
}

function removeEntry(folder: string, lock: Deno.FsFile): void {
  // The record goes first, so that a crash cannot leave a reply without its files.
  ifPresent(() => Deno.removeSync(join(folder, RECORD)));
  // Windows may keep a folder for as long as a file in it is open.
  lock[Symbol.dispose]();
  ifPresent(() => Deno.removeSync(folder, { recursive: true }));
}

/** One agent's part of the outbox, for one team. */
export class Outbox {
  constructor(
    private readonly owner: { agent: string; client: HttpClient },
    private readonly configPath: string,
  ) {}

  /** When it returns, the reply and its files are safe on disk. */
  keep({ files, ...reply }: Outgoing): Kept {
    const id = pathPart(reply.id);
    const folder = join(dirname(this.configPath), "outbox", `${Date.now()}-${id}-${newKey()}`);
    const lock = createLocked(join(folder, LOCK));
    try {
      // A folder for each file, since two may have the same name.
      const paths = files.map(({ name }, index) => join(String(index), name));
      files.forEach(({ bytes }, index) => writePrivateFile(join(folder, paths[index]!), bytes));
      const saved: Saved = { ...reply, id, files: paths, ...this.#identity() };
      writePrivateFile(join(folder, RECORD), JSON.stringify(saved));
      syncPath(dirname(folder));
    } catch (error) {
      removeEntry(folder, lock);
      throw error;
    }
    return {
      folder,
      remove: () => removeEntry(folder, lock),
      [Symbol.dispose]: () => lock[Symbol.dispose](),
    };
  }

  /** Either id may be only the start of the other. */
  hasReplyTo(typed: string): boolean {
    const id = pathPart(typed);
    return this.#entries().some((entry) => entry.id.startsWith(id) || id.startsWith(entry.id));
  }

  /**
   * Tries once to send each reply that no other process is sending, and calls `onSent` for those
   * that went. If any must wait longer, it throws the reason. Gives false if it left some to others.
   */
  async flush(
    { onSent, ...options }: Flushing & { onSent?(id: string): void },
  ): Promise<boolean> {
    const client = this.owner.client.tryingOnce();
    const entries = this.#entries();
    // A poll would be given again any request whose reply is still here.
    if (entries.length > 1) options.thenPoll = undefined;
    let obstacle: TincanError | undefined;
    let isDone = true;
    for (const { folder } of entries) {
      using lock = lockIfFree(join(folder, LOCK));
      if (!lock) isDone = false;
      const entry = lock && readEntry(folder);
      if (!lock || !entry || entry.refusal) continue;
      try {
        if (await this.#send(client, entry, lock, options)) onSent?.(entry.id);
      } catch (error) {
        // If the relay answered at all, it may yet take the others.
        if (!(error instanceof TincanError) || !error.details.status) throw error;
        obstacle ??= error;
      }
    }
    if (obstacle) throw obstacle;
    return isDone;
  }

  /** Moves refused replies to `refused-replies/`, and gives what to tell the agent of each. */
  takeRefusals(): { id: string; text: string }[] {
    const dir = join(dirname(this.configPath), "refused-replies");
    return entriesIn(dirname(this.configPath)).flatMap(({ id, folder, agent, refusal }) => {
      const problem = agent ? this.#isOwn(agent) && refusal : "its record is damaged";
      if (!problem) return [];
      makePrivateDir(dir);
      const path = join(dir, basename(folder));
      // Another process may be telling the agent at this moment.
      ifPresent(() => Deno.renameSync(folder, path));
      const text =
        `Your kept reply to ${id} was not delivered as written: ${problem}. It is in ${path}`;
      return { id, text };
    });
  }

  /** Gives whether the relay now has the reply. */
  async #send(
    client: HttpClient,
    entry: Entry,
    lock: Deno.FsFile,
    { signal, thenPoll }: Flushing,
  ): Promise<boolean> {
    const { id, status, folder } = entry;
    try {
      // Another team may have taken over the address or the config. It must not see the text.
      const { request } = await client.get(id, { until: 0, signal });
      let fileProblem: string | undefined;
      const paths = entry.files.map((file) => join(folder, file));
      const { uploadFiles } = await import("./operations/attachments.ts");
      const attachments = await uploadFiles(client, paths, { signal }).catch((error) => {
        const cause = error instanceof TincanError ? error.cause ?? error : error;
        const canWait = !(entry.filesAreOptional && hasCode(cause, "disk_full"));
        if (signal?.aborted || (isOutage(cause) && canWait && !hasCode(cause, "relay_quota"))) {
          throw cause;
        }
        // A full quota must not hold back the words.
        const what = entry.filesAreOptional ? "images" : "files";
        fileProblem = `The ${what} could not be attached: ${explain(cause)}`;
        return undefined;
      });
      const body = fileProblem ? `${fileProblem}.\n\n${entry.body}` : entry.body;
      await client.reply(request.id, { status, body, attachments, further: true }, { thenPoll });
      if (fileProblem && !entry.filesAreOptional) markRefused(entry, fileProblem);
      else removeEntry(folder, lock);
      return true;
    } catch (error) {
      if (!isFinal(error)) throw error;
      const { relay, config } = this.#identity();
      const mayBeOtherTeam = entry.relay !== relay || entry.config !== config;
      if (!(hasStatus(error, 404) && mayBeOtherTeam)) markRefused(entry, explain(error));
      return false;
    }
  }

  #entries(): Entry[] {
    const entries = entriesIn(dirname(this.configPath)).filter(({ refusal }) => !refusal);
    if (entries.length === 0) return [];
    const { relay, config } = this.#identity();
    return entries.filter((entry) =>
      this.#isOwn(entry.agent) && (entry.relay === relay || (config && entry.config === config))
    );
  }

  /** A reply may have been kept before a rename, or after one that this process has not noticed. */
  #isOwn(agent: string): boolean {
    if (agent === this.owner.agent) return true;
    const names = namesOf(readConfig(this.configPath));
    return names.includes(agent) && names.includes(this.owner.agent);
  }

  #identity(): Pick<Saved, "agent" | "relay" | "config"> {
    const { agent, client } = this.owner;
    const { relay } = client.connection.options.address;
    const isSaved = readConfig(this.configPath).relay === relay;
    return { agent, relay, config: isSaved ? basename(this.configPath) : undefined };
  }
}

/** Whether the reply itself was refused. Other failures, such as not being joined, may pass. */
function isFinal(error: unknown): boolean {
  return [400, 404, 409, 410, 413].some((status) => hasStatus(error, status)) ||
    hasCode(error, "not_allowed") || hasCode(error, TOO_OLD);
}

function markRefused({ folder, ...saved }: Entry, refusal: string): void {
  writePrivateFile(join(folder, RECORD), JSON.stringify({ ...saved, refusal }));
}
