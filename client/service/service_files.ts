import { exists } from "../../host/files.ts";
import { dirname, join } from "../../host/pathname.ts";
import { homeDir } from "../../host/paths.ts";

/** The files of one service, named for its role (`history`, `chatgpt-web`) whatever its agent's name. */
export class ServiceFiles {
  constructor(
    readonly role: string,
    readonly dir: string,
    private readonly alsoIn: string[] = [],
  ) {}

  /**
   * They sit beside the agent's config. On macOS that is not ~/.config/tincan, but an allowlist
   * which the owner put there must not be overlooked.
   */
  static beside(configPath: string, role: string): ServiceFiles {
    return new ServiceFiles(role, dirname(configPath), [join(homeDir(), ".config", "tincan")]);
  }

  /** The path of a file that the service itself writes. */
  own(suffix: string): string {
    return join(this.dir, `${this.role}-${suffix}`);
  }

  /** Where the owner has written such a file, at this moment. A broken link counts as written. */
  written(suffix: "allow.txt" | "window.json"): string[] {
    const dirs = new Set([this.dir, ...this.alsoIn]);
    return [...dirs].map((dir) => join(dir, `${this.role}-${suffix}`)).filter(exists);
  }
}
