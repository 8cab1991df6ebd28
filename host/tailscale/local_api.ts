import { SECOND } from "../../protocol/duration.ts";
import { networkCause, TincanError } from "../../protocol/tincan_error.ts";
import { proxiedClient } from "../proxied_client.ts";
import type { Endpoint } from "./find_local_api.ts";

/** The parts of tailscaled's answers that tincan reads. Lists may be null. */
export interface TailscaleStatus {
  BackendState: string;
  TailscaleIPs?: string[] | null;
  Self?: { DNSName?: string } | null;
  CurrentTailnet?: { MagicDNSSuffix?: string } | null;
}

export interface Whois {
  Node: { StableID: string; Name: string; Tags?: string[] | null };
  UserProfile?: { LoginName?: string } | null;
}

/** A healthy daemon answers in milliseconds, and a caller is waiting. */
const TIMEOUT_MS = 3 * SECOND;

interface Connection {
  client: Deno.HttpClient;
  headers: HeadersInit;
}

/** tailscaled's HTTP interface. It looks for the daemon again after any failure. */
export class LocalApi implements Disposable {
  readonly #find: () => Promise<Endpoint[]>;
  /** By endpoint. The macOS apps pick a new port and token each time they start. */
  readonly #connections = new Map<string, Connection>();
  #working: Endpoint | undefined;

  constructor(find: () => Promise<Endpoint[]>) {
    this.#find = find;
  }

  async status(): Promise<TailscaleStatus> {
    const status = await this.#get<TailscaleStatus>("status?peers=false");
    if (!status) throw new TincanError("what answered is not tailscaled");
    return status;
  }

  /** The node behind a tailnet address, or undefined if the daemon knows of none. */
  whois(address: string): Promise<Whois | undefined> {
    return this.#get<Whois>(`whois?addr=${encodeURIComponent(address)}`);
  }

  async #get<T>(path: string): Promise<T | undefined> {
    const failures: string[] = [];
    for await (const endpoint of this.#candidates()) {
      try {
        const answer = await this.#ask<T>(endpoint, path);
        this.#working = endpoint;
        return answer;
      } catch (error) {
        this.#working = undefined;
        const place = "socket" in endpoint ? endpoint.socket : `port ${endpoint.port}`;
        failures.push(`${place}: ${networkCause(error)}`);
      }
    }
    throw new TincanError(failures.at(-1) ?? "no tailscaled was found");
  }

  async *#candidates(): AsyncGenerator<Endpoint> {
    if (this.#working) yield this.#working;
    yield* await this.#find();
  }

  async #ask<T>(endpoint: Endpoint, path: string): Promise<T | undefined> {
    const response = await fetch(`http://local-tailscaled.sock/localapi/v0/${path}`, {
      ...this.#connect(endpoint),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (response.ok) return await response.json();
    await response.body?.cancel();
    if (response.status === 404) return undefined;
    throw new TincanError(`tailscaled answered HTTP ${response.status}`);
  }

  #connect(endpoint: Endpoint): Connection {
    return this.#connections.getOrInsertComputed(JSON.stringify(endpoint), (): Connection => {
      if ("socket" in endpoint) {
        return { client: proxiedClient({ transport: "unix", path: endpoint.socket }), headers: {} };
      }
      return {
        client: proxiedClient({ transport: "tcp", hostname: "127.0.0.1", port: endpoint.port }),
        headers: { Authorization: `Basic ${btoa(`:${endpoint.token}`)}` },
      };
    });
  }

  [Symbol.dispose](): void {
    for (const { client } of this.#connections.values()) client.close();
  }
}
