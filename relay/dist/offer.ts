import {
  CHECKSUMS_FILE,
  type DistFile,
  type DistManifest,
  executableName,
  formatChecksums,
  parseChecksums,
  PLATFORMS,
  VERSION_FILE,
} from "../../protocol/releases.ts";
import { PLATFORM, VERSION } from "../../host/build.ts";
import { exists, readTextIfPresent } from "../../host/files.ts";
import { join } from "../../host/pathname.ts";
import { selfPath } from "../../host/self.ts";
import { sha256OfFile } from "../../host/sha256.ts";

/** The executables that a relay offers: those in a folder, and its own if the folder lacks one. */
export class Offer {
  readonly #hashes = new Map<string, { stamp: string; sha256: Promise<string> }>();

  constructor(readonly dir: string) {}

  /** Undefined unless `name` is an executable on offer. */
  pathOf(name: string): string | undefined {
    if (!PLATFORMS.map(executableName).includes(name)) return undefined;
    const own = name === executableName(PLATFORM) ? selfPath() : undefined;
    return [join(this.dir, name), own].find((path) => path && exists(path));
  }

  /** Read from the folder each time, so a new release needs no restart. */
  async manifest(): Promise<DistManifest> {
    const files: DistFile[] = [];
    const saved = readTextIfPresent(join(this.dir, VERSION_FILE))?.trim();
    for (const name of PLATFORMS.map(executableName)) {
      const path = this.pathOf(name);
      const version = saved !== undefined && path === selfPath() ? VERSION : undefined;
      if (path) files.push({ name, sha256: await this.#hashOf(path), version });
    }
    const isOnlyOwn = files.length === 1 && this.pathOf(files[0]!.name) === selfPath();
    return { version: saved ?? (isOnlyOwn ? VERSION : ""), files };
  }

  /** The release's own sums where it has them, so that a file damaged in the folder is noticed. */
  async checksums(): Promise<string> {
    const released = parseChecksums(readTextIfPresent(join(this.dir, CHECKSUMS_FILE)) ?? "");
    return formatChecksums((await this.manifest()).files.map(({ name, sha256 }) => ({
      name,
      sha256: this.pathOf(name) === selfPath() ? sha256 : released.get(name) ?? sha256,
    })));
  }

  #hashOf(path: string): Promise<string> {
    const { ino, size, mtime, ctime } = Deno.statSync(path);
    const stamp = JSON.stringify([ino, size, mtime, ctime]);
    if (this.#hashes.get(path)?.stamp !== stamp) {
      const sha256 = sha256OfFile(path).catch((error) => {
        this.#hashes.delete(path);
        throw error;
      });
      this.#hashes.set(path, { stamp, sha256 });
    }
    return this.#hashes.get(path)!.sha256;
  }
}
