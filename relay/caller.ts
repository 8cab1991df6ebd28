import type { TincanError } from "../protocol/errors.ts";

/** A machine, as vouched for by the transport. Nothing in a request can change it. */
export interface Machine {
  /** Stable for the life of the node. Agents are bound to this. */
  id: string;
  /** Its name on the tailnet, to which Tailscale adds `-1`, `-2` and so on to keep it unique. */
  name: string;
  /** What it calls itself, in lower case. Self-reported and not unique, so never enough alone. */
  hostname?: string;
  /** Its owner. Empty for a tagged node, or one that was shared in from another tailnet. */
  login: string;
  /** When it was added to the tailnet, if that is known. */
  createdAt?: number;
}

/** Who is on the other end of a connection. */
export type Caller =
  | { via: "machine"; machine: Machine; admin: boolean }
  | { via: "admin-socket" }
  /** Only `/v1/hello` is served; every other route answers with `refusal`. */
  | { via: "unknown"; refusal: TincanError };

/** On a `--local` relay the socket's file mode is the identity, so all callers are alike. */
export const LOCAL_CALLER: Caller = {
  via: "machine",
  machine: { id: "local", name: "this machine", login: "" },
  admin: false,
};

/** Lets a route lift the limits that its connection has while the caller is unknown. */
export interface CallLimits {
  /** The call has proved to be from this agent or admin. */
  recognise(name: string): void;
  /** Runs `read` in its turn. Until then a large body stays with its sender, and out of memory. */
  readInTurn<T>(read: () => Promise<T>): Promise<T>;
  /** Lifts the time limit on the body, for a route that saves it to a file and notices a stall. */
  allowUpload(): void;
  /** Restarts the time limit, for an answer that is still being awaited or streamed. */
  keepOpen(): void;
}

/** Says who is on a call's connection now. A listener behind a proxy cannot. It never rejects. */
export type IdentifyAgain = () => Promise<Caller>;

/** The relay, as a function. A call made within the process has no `limits`. */
export type Handler = (
  request: Request,
  caller: Caller,
  limits?: CallLimits,
  identifyAgain?: IdentifyAgain,
) => Promise<Response>;
