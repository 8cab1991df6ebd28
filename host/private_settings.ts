import { TincanError } from "../protocol/tincan_error.ts";
import { ifPresent } from "./files.ts";
import { readJsonObject } from "./json_file.ts";
import { shellWord } from "./shell.ts";

/** A private JSON file that an owner edits while the process runs. The last good copy stays in use. */
export class PrivateSettings<T> {
  #value!: T;
  #version: string | undefined;

  /** Throws if the file is there and is wrong. */
  constructor(
    readonly path: string,
    private readonly parse: (file: Record<string, unknown>, path: string) => T,
  ) {
    this.refresh();
  }

  get value(): T {
    return this.#value;
  }

  /** Reads the file again if it has changed, and says so. Throws for as long as it is wrong. */
  refresh(): boolean {
    const info = ifPresent(() => Deno.statSync(this.path));
    const version = JSON.stringify([info?.ino, info?.size, info?.mode, info?.mtime, info?.ctime]);
    if (version === this.#version) return false;
    this.#value = this.readAfresh();
    this.#version = version;
    return true;
  }

  /** What the file says at this moment. It does not become the copy in use. */
  readAfresh(): T {
    if ((ifPresent(() => Deno.statSync(this.path))?.mode ?? 0) & 0o077) {
      throw new TincanError(`${this.path} holds secrets, and other users can read or change it`, {
        hint: `run: chmod 600 ${shellWord(this.path)}`,
      });
    }
    return this.parse(readJsonObject(this.path, "correct it"), this.path);
  }
}
