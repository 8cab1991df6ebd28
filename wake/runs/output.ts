/** A run's output: kept in a private file for `tincan log`, with the run's secrets taken out. */
import { oneLine } from "../../client/text/one_line.ts";
import { dirname } from "../../host/pathname.ts";
import { toBytes } from "../../protocol/bytes.ts";
import { DAY } from "../../protocol/duration.ts";
import { explain } from "../../protocol/errors.ts";
import { KIB, MIB } from "../../protocol/limits.ts";
import { warn } from "../../host/cli/terminal.ts";
import {
  filesUnder,
  makePrivateDir,
  modifiedAt,
  removeIfPresent,
  writeAll,
} from "../../host/files.ts";
import { SECRET_NAME } from "../../client/home/run_files.ts";

const KEPT_MS = 30 * DAY;
const MOST_KEPT_BYTES = 4 * MIB;
/** Longer than any secret, so that one is not cut in two before it is looked for. */
const MOST_UNWRITTEN = 64 * KIB;
/** Shorter values are settings such as `true`, and hiding them would garble the text. */
const SHORTEST_SECRET = 8;

export class RunOutput implements Disposable {
  readonly #secrets: string[];
  #file: Deno.FsFile | undefined;
  #bytes = 0;

  constructor(path: string, env: Record<string, string>) {
    makePrivateDir(dirname(path));
    removeOldOutput(dirname(path));
    this.#file = Deno.openSync(path, { create: true, write: true, mode: 0o600 });
    this.#secrets = Object.entries(env)
      .filter(([name, value]) => SECRET_NAME.test(name) && value.length >= SHORTEST_SECRET)
      .map(([, value]) => value);
  }

  withoutSecrets(text: string): string {
    return this.#secrets.reduce((rest, secret) => rest.replaceAll(secret, "[secret]"), text)
      .replace(/(\w:\/\/)[^\s/@]{1,500}@/g, "$1");
  }

  write(text: string): void {
    if (!this.#file || text === "") return;
    const bytes = toBytes(`${this.withoutSecrets(text).replace(/\n$/, "")}\n`);
    this.#bytes += bytes.length;
    // The end says most about how a run went, so the start makes room.
    if (this.#bytes > MOST_KEPT_BYTES) {
      this.#file.truncateSync();
      this.#file.seekSync(0, Deno.SeekMode.Start);
      this.#bytes = this.#file.writeSync(toBytes("[earlier output dropped]\n")) + bytes.length;
    }
    this.#file.writeSync(bytes);
  }

  /** Keeps all that a program prints there, and passes it on to `echo`. `tail` gives its end so far. */
  follow(
    stream: ReadableStream<Uint8Array>,
    echo?: Pick<Deno.FsFile, "write">,
  ): { done: Promise<void>; tail(): string } {
    let tail = "";
    let unwritten = "";
    const decoder = new TextDecoder();
    const read = async (): Promise<void> => {
      for await (const bytes of stream) {
        const text = decoder.decode(bytes, { stream: true });
        tail = (tail + text).slice(-MOST_UNWRITTEN);
        unwritten += text;
        const whole = unwritten.length > MOST_UNWRITTEN
          ? unwritten.length
          : unwritten.lastIndexOf("\n") + 1;
        this.write(unwritten.slice(0, whole));
        unwritten = unwritten.slice(whole);
        if (echo) await writeAll(echo, bytes);
      }
      this.write(unwritten);
    };
    const done = read().catch((error) => warn(`a run's output is not kept: ${explain(error)}`));
    return { done, tail: () => this.withoutSecrets(tail).slice(-4 * KIB) };
  }

  [Symbol.dispose](): void {
    this.#file?.close();
    this.#file = undefined;
  }
}

let prunedAt = 0;

function removeOldOutput(dir: string): void {
  if (Date.now() - prunedAt < DAY) return;
  prunedAt = Date.now();
  filesUnder(dir).filter((path) => prunedAt - modifiedAt(path) > KEPT_MS).forEach(removeIfPresent);
}

export const lastLineOf = (text: string): string => oneLine(text.trim().split("\n").at(-1)!);
