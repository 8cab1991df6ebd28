const WINDOWS = "windows_amd64";
/** A packed executable starts as a shell script. */
export const PACKED_PLATFORMS = ["darwin_amd64", "darwin_arm64", "linux_amd64", "linux_arm64"];
export const PLATFORMS = [...PACKED_PLATFORMS, WINDOWS];
export const CHECKSUMS_FILE = "checksums.txt";
export const VERSION_FILE = "VERSION";
/** Several times the size of any real executable. */
export const MAX_EXECUTABLE_BYTES = 512 * 1024 * 1024;

export function executableName(platform: string): string {
  return `tincan_${platform}${platform === WINDOWS ? ".exe" : ""}`;
}

export interface DistFile {
  name: string;
  sha256: string;
  /** Set when it is not the manifest's version, as the relay's own executable may not be. */
  version?: string;
}

export interface DistManifest {
  version: string;
  files: DistFile[];
}

/** Each file's SHA-256, from the output of `sha256sum`. */
export function parseChecksums(text: string): Map<string, string> {
  const lines = text.matchAll(/^\s*([0-9a-f]{64})\s+\*?(\S+)/gim);
  return new Map([...lines].map(([, sha256, name]) => [name!, sha256!.toLowerCase()]));
}

export function formatChecksums(files: DistFile[]): string {
  return files.map(({ name, sha256 }) => `${sha256}  ${name}\n`).join("");
}

/** The first version in a text, such as `1.2.0-rc1+5.g1a2b3c`: 5 commits after the tag v1.2.0-rc1. */
export const VERSION_PATTERN = /(\d+\.\d+\.\d+)(?:-([\w.-]+))?(?:\+(\d+)?[\w.-]*)?/;

/** Whether `a` came before `b`. False if either is not a version. */
export function isOlder(a: string, b: string): boolean {
  const [, releaseA, candidateA, commitsA = "0"] = a.match(VERSION_PATTERN) ?? [];
  const [, releaseB, candidateB, commitsB = "0"] = b.match(VERSION_PATTERN) ?? [];
  if (!releaseA || !releaseB) return false;
  const { compare } = new Intl.Collator("en", { numeric: true });
  const byCandidate = candidateA && candidateB
    ? compare(candidateA, candidateB)
    : Number(!candidateA) - Number(!candidateB);
  return (compare(releaseA, releaseB) || byCandidate || compare(commitsA, commitsB)) < 0;
}
