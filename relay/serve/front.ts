import type { LocalApi } from "../../host/tailscale/local_api.ts";
import type { Network } from "../network.ts";
import type { Handler } from "../routes/router.ts";

/** One way of letting agents in: a Unix socket, the host's tailnet address, or a node of our own. */
export interface Front extends Pick<Network, "urls" | "origins" | "fetch"> {
  /** The daemon of the node that it is served on, if any. */
  tailscale?: LocalApi;
  /** Resolves once it is listening. It keeps itself working until `signal` aborts. */
  open(handle: Handler, signal: AbortSignal): Promise<void>;
  /** Resolves when the calls in progress have finished. */
  close(): Promise<unknown>;
}
