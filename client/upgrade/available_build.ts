import {
  type DistFile,
  type DistManifest,
  executableName,
  isOlder,
} from "../../protocol/releases.ts";
import { hasCode, hasStatus } from "../../protocol/tincan_error.ts";
import { PLATFORM, VERSION } from "../../host/build.ts";
import { selfPath } from "../../host/self.ts";
import { sha256OfFile } from "../../host/sha256_of_file.ts";
import type { Connection } from "../connection.ts";
import { TOO_OLD } from "../failures.ts";

export interface AvailableBuild extends Required<DistFile> {
  /** How it compares with the program that is running. */
  standing: "same" | "older" | "upgrade";
}

export async function distManifest(connection: Connection): Promise<DistManifest> {
  try {
    return await connection.call("GET", "/v1/dist");
  } catch (error) {
    if (hasStatus(error, 404) || hasCode(error, TOO_OLD)) return { version: "", files: [] };
    throw error;
  }
}

/** The relay's build for this platform, if it has one. */
export async function availableBuild(connection: Connection): Promise<AvailableBuild | undefined> {
  const manifest = await distManifest(connection);
  const file = manifest.files.find(({ name }) => name === executableName(PLATFORM));
  if (!file) return undefined;
  const version = file.version ?? manifest.version;
  const self = selfPath();
  const isSame = self && await sha256OfFile(self) === file.sha256;
  return {
    ...file,
    version,
    standing: isSame ? "same" : isOlder(version, VERSION) ? "older" : "upgrade",
  };
}
