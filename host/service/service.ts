/** Set in a service's environment, so that it can tell that it is one. */
export const SERVICE_VARIABLE = "TINCAN_SERVICE";
/** Names a service's log file, where the system does not keep that short. */
export const LOG_VARIABLE = "TINCAN_SERVICE_LOG";

/** A program that the operating system keeps running. */
export interface Service {
  /** Such as `relay` or `listen-codex`. */
  name: string;
  description: string;
  command: string[];
  env: Record<string, string>;
  cwd?: string;
  /** Set for a system service: the account that it runs as, and that account's private folder. */
  account?: { user: string; home: string };
}

/** systemd or launchd, for this user or for the whole system. */
export interface ServiceManager {
  /** The account that a system service runs as. */
  account: NonNullable<Service["account"]>;
  pathOf(name: string): string;
  /** Matches the file names of our services, capturing the service's name. */
  fileName: RegExp;
  render(service: Service): string;
  /** Rewrites the command in a service's file: `change` gives a word's replacement, if any. */
  editCommand(text: string, change: (word: string) => string[] | undefined): string;
  /** Commands for the owner to run. */
  startSteps(service: Service): string[];
  stopSteps(name: string): string[];
  /** A command that succeeds and prints `runningText` if the service is running. */
  statusCommand(name: string): string[];
  runningText: RegExp;
  logHint(name: string): string;
}
