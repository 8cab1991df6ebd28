import { join } from "node:path";
import { explain, hasCode, hasStatus, TincanError } from "../../protocol/tincan_error.ts";
import type { ReplyStatus } from "../../protocol/wire.ts";
import { exists, ifPresent, writePrivateFile } from "../../host/files.ts";
import type { AgentClient } from "../../client/agent_client.ts";
import { attach } from "../../client/attachments/attach.ts";
import { isPassing } from "../../client/failures.ts";
import { pathPart } from "../../client/path_part.ts";
import type { ImageFile } from "../images.ts";

export interface Answer {
  status: ReplyStatus;
  body: string;
  images?: ImageFile[];
}

/** Replies that the relay does not have yet, on disk: a folder for each, named for its request. */
export class Outbox {
  constructor(private readonly dir: string) {}

  /** The ids of the requests whose replies are waiting. */
  waiting(): string[] {
    const entries = ifPresent(() => [...Deno.readDirSync(this.dir)]) ?? [];
    return entries.filter(({ isDirectory }) => isDirectory).map(({ name }) => name)
      .filter((id) => exists(join(this.dir, id, "reply.json")));
  }

  put(id: string, { status, body, images = [] }: Answer): void {
    for (const { name, bytes } of images) writePrivateFile(this.#path(id, name), bytes);
    const files = images.map(({ name }) => name);
    writePrivateFile(this.#path(id, "reply.json"), JSON.stringify({ status, body, files }));
  }

  /** One try. It gives false if the request has ended without us, and throws on an outage. */
  async send(id: string, client: AgentClient, signal: AbortSignal): Promise<boolean> {
    const kept: Answer & { files: string[] } = JSON.parse(
      Deno.readTextFileSync(this.#path(id, "reply.json")),
    );
    let { body } = kept;
    const paths = kept.files.map((name) => this.#path(id, name));
    const attachments = await attach(client, paths, { signal }).catch((error) => {
      const cause = error instanceof TincanError ? error.cause ?? error : error;
      if (isPassing(cause) || signal.aborted) throw cause;
      // A full quota must not hold back the words.
      body = `The images could not be attached: ${explain(cause)}.\n\n${body}`;
      return undefined;
    });
    try {
      await client.reply(id, { status: kept.status, body, attachments });
      return true;
    } catch (error) {
      if (hasStatus(error, 409) || hasStatus(error, 404) || hasCode(error, "not_allowed")) {
        return false;
      }
      throw error;
    }
  }

  remove(id: string): void {
    ifPresent(() => Deno.removeSync(this.#path(id), { recursive: true }));
  }

  #path(id: string, name = ""): string {
    return join(this.dir, pathPart(id), name);
  }
}
