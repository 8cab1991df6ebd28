/** The parts of a state folder that a backup carries. */

export const DATABASE = "relay.db";
export const KEY = "relay.key";
export const CHECKPOINT = "audit.checkpoint";
export const ATTACHMENTS = "attachments";

export const REQUIRED_FILES = [DATABASE, KEY];

/** The key, the checkpoint and the settings. */
export function isSmallFile(name: string): boolean {
  return name === KEY || name === CHECKPOINT || /^\w[\w.-]*\.json$/.test(name);
}

export function isStateFile(name: string): boolean {
  return name === DATABASE || isSmallFile(name) || /^attachments\/[0-9a-f]+$/.test(name);
}
