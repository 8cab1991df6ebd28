/** How a client reaches a relay: `fetch`, with a path in place of the URL. */
export type Transport = (path: string, init: RequestInit) => Promise<Response>;

export interface RelayAddress {
  /** `http://host:port` or `unix:///path/to/socket`. */
  relay: string;
  proxy?: string;
}

export type Dial = (address: RelayAddress) => Transport;
