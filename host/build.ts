/** What a built executable's entry file says about itself. It is absent when run from source. */
export interface BuildStamp {
  version: string;
  releaseUrl?: string;
  /** The packed executable that started this process. */
  packedFile?: string;
  /** The entry file itself, which a packed executable has unpacked into its cache. */
  startFile?: string;
  /** A packed executable calls this before each lazy import. */
  beforeImport?(): void;
}

export const BUILD = (globalThis as { TINCAN_BUILD?: BuildStamp }).TINCAN_BUILD;

export const VERSION = BUILD?.version ?? "0.0.0-source";

/** As in the names of release files: `linux_amd64`. */
export const PLATFORM = `${Deno.build.os}_${Deno.build.arch === "x86_64" ? "amd64" : "arm64"}`;

export const IS_WINDOWS = Deno.build.os === "windows";
