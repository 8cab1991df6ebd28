/** Finding this machine's tailscaled, and calling its LocalAPI. */
import { SECOND } from "../../protocol/duration.ts";
import { explain, networkCause, TincanError } from "../../protocol/errors.ts";
import { fetchWithoutLookup } from "../fetch_without_lookup.ts";
import { exists, ifPresent } from "../files.ts";
import { runProgram, shellWord } from "../programs.ts";

/** The parts of tailscaled's answers that tincan reads. Lists and maps may be null. */
interface PeerStatus {
  ID?: string;
  DNSName?: string;
  HostName?: string;
  Online?: boolean;
  /** Missing if the key never expires. */
  KeyExpiry?: string | null;
  TailscaleIPs?: string[] | null;
  CapMap?: Record<string, unknown> | null;
}

export interface TailscaleStatus {
  BackendState: string;
  AuthURL?: string;
  /** Whether the node has been on a tailnet, even if its key has since expired. */
  HaveNodeKey?: boolean;
  /** False when the daemon runs in userspace, and no interface has its addresses. */
  TUN?: boolean;
  TailscaleIPs?: string[] | null;
  Self?: PeerStatus | null;
  Peer?: Record<string, PeerStatus> | null;
  CurrentTailnet?: { MagicDNSSuffix?: string } | null;
}

export interface Whois {
  Node: {
    StableID: string;
    Name: string;
    Tags?: string[] | null;
    Created?: string;
    Hostinfo?: { Hostname?: string } | null;
  };
  UserProfile?: { LoginName?: string } | null;
}

export interface Answer {
  status: number;
  etag: string | null;
  text: string;
}

/** A healthy daemon answers in milliseconds, and a caller is waiting. */
const TIMEOUT_MS = 3 * SECOND;

type Call = { method?: string; body?: string; headers?: Record<string, string> };

/**
 * tailscaled's HTTP interface. After any failure it looks for the daemon again, since the macOS apps
 * pick a new port and token each time they start.
 */
export class LocalApi {
  #working: Endpoint | undefined;

  constructor(private readonly find: () => Promise<Endpoint[]>) {}

  /** The daemon at that socket, or else wherever this machine has one. */
  static at(socket: string | undefined): LocalApi {
    return new LocalApi(socket ? () => Promise.resolve([{ socket }]) : findLocalApi);
  }

  /** The socket that last answered, if it was one. */
  get socket(): string | undefined {
    return this.#working && "socket" in this.#working ? this.#working.socket : undefined;
  }

  async status({ peers = false } = {}): Promise<TailscaleStatus> {
    return jsonOf(await this.call(peers ? "status" : "status?peers=false"));
  }

  /** The node with that stable id, or undefined if it is no longer listed. */
  async node(id: string): Promise<PeerStatus | undefined> {
    const { BackendState, Self, Peer } = await this.status({ peers: true });
    if (BackendState !== "Running") throw new TincanError(`Tailscale is ${BackendState}`);
    if (Self?.ID === id) return { ...Self, Online: true };
    return Object.values(Peer ?? {}).find(({ ID }) => ID === id);
  }

  /**
   * The node behind a tailnet address, or undefined if the daemon knows of none.
   * With `port`, the node behind a loopback connection that a userspace daemon has forwarded.
   */
  async whois(address: string, port?: number): Promise<Whois | undefined> {
    const query = new URLSearchParams(
      port ? { addr: `${address}:${port}`, proto: "tcp" } : { addr: address },
    );
    const answer = await this.call(`whois?${query}`);
    return answer.status === 404 ? undefined : jsonOf(answer);
  }

  /** The daemon's answer, whatever its HTTP status. Throws if no endpoint answers. */
  async call(path: string, call: Call = {}): Promise<Answer> {
    let failure = "no tailscaled was found";
    for await (const endpoint of this.#candidates()) {
      try {
        const answer = await ask(endpoint, path, call);
        this.#working = endpoint;
        return answer;
      } catch (error) {
        this.#working = undefined;
        const place = "socket" in endpoint ? endpoint.socket : `port ${endpoint.port}`;
        failure = `${place}: ${networkCause(error)}`;
      }
    }
    throw new TincanError(failure);
  }

  async *#candidates(): AsyncGenerator<Endpoint> {
    if (this.#working) yield this.#working;
    yield* await this.find();
  }
}

async function ask(endpoint: Endpoint, path: string, call: Call): Promise<Answer> {
  const place = "socket" in endpoint
    ? { socketPath: endpoint.socket }
    : { host: "127.0.0.1", port: endpoint.port, auth: `:${endpoint.token}` };
  const response = await fetchWithoutLookup(
    { ...place, path: `/localapi/v0/${path}`, headers: { Host: "local-tailscaled.sock" } },
    { ...call, signal: AbortSignal.timeout(TIMEOUT_MS) },
  );
  const { status } = response;
  const text = await response.text();
  if ("token" in endpoint && (status === 401 || status === 403)) {
    throw new Error("its token is stale");
  }
  return { status, etag: response.headers.get("Etag"), text };
}

/** The JSON of a successful answer, which is null if it is empty. */
export function jsonOf<T>({ status, text }: Answer): T {
  if (status < 300) return JSON.parse(text.trim() || "null");
  throw new TincanError(`tailscaled answered HTTP ${status}, ${text.trim().slice(0, 200)}`);
}

/** Where a tailscaled might answer: a Unix socket, or a loopback port that wants a token. */
type Endpoint = { socket: string } | { port: number; token: string };

/** Where to look for each kind of Tailscale install. */
interface InstallPlaces {
  os: string;
  sockets: string[];
  /** The folder of the standalone macOS app. */
  appDir: string;
  lsof: string;
}

const USUAL_PLACES: InstallPlaces = {
  os: Deno.build.os,
  sockets: ["/var/run/tailscale/tailscaled.sock", "/var/run/tailscaled.socket"],
  appDir: "/Library/Tailscale",
  lsof: "/usr/sbin/lsof",
};

/** Throws if a system service's own account could never reach this machine's Tailscale. */
export function checkSystemAccess(
  { os, sockets }: Pick<InstallPlaces, "os" | "sockets"> = USUAL_PLACES,
): void {
  if (os !== "darwin" || sockets.some(exists)) return;
  const problem =
    "a --system relay cannot reach Tailscale's Mac apps, which answer only an admin or their own user";
  throw new TincanError(problem, {
    hint: "leave --system out; or `brew install tailscale`, and then either add --own-node, " +
      "or run its tailscaled in place of the app (sudo brew services start tailscale)",
  });
}

/** The endpoints that this machine shows signs of, likeliest first. Any of them may be stale. */
export async function findLocalApi(places: InstallPlaces = USUAL_PLACES): Promise<Endpoint[]> {
  const sockets = places.sockets.filter(exists).map((socket) => ({ socket }));
  if (places.os !== "darwin") return sockets;
  const found: Endpoint[] = await appStoreApp(places.lsof);
  try {
    found.push(...standaloneApp(places.appDir));
  } catch (cause) {
    // Only the admin group may read the token, which matters only if nothing else is there.
    if (found.length + sockets.length === 0) {
      throw new TincanError(`the Tailscale app's token is unreadable: ${explain(cause)}`, {
        cause,
      });
    }
  }
  return [...found, ...sockets];
}

/** The sandboxed app shows its port and token only in the name of a file that it has open. */
async function appStoreApp(lsof: string): Promise<Endpoint[]> {
  const args = ["-n", "-a", `-u${Deno.uid()}`, "-c", "IPNExtension", "-F"];
  const { stdout } = await runProgram([lsof, ...args], { timeoutMs: 5 * SECOND });
  const proofs = stdout
    .matchAll(/\.tailscale\.ipn\.macos\/sameuserproof-(\d+)-(\S+)/g);
  return [...proofs].map(([, port, token]) => ({ port: Number(port), token: token! }));
}

function standaloneApp(dir: string): Endpoint[] {
  return ifPresent(() => {
    const port = Number(Deno.readLinkSync(`${dir}/ipnport`));
    return [{ port, token: Deno.readTextFileSync(`${dir}/sameuserproof-${port}`).trim() }];
  }) ?? [];
}

/** What `tailscale serve` and Funnel publish. Keys that tincan does not know are kept. */
export interface ServeConfig {
  TCP?: Record<string, { HTTP?: boolean; HTTPS?: boolean }>;
  /** By `name:port`. */
  Web?: Record<string, { Handlers?: Record<string, { Proxy?: string }> }>;
  AllowFunnel?: Record<string, boolean>;
  /** What `tailscale serve` commands that are still running have set up. */
  Foreground?: Record<string, ServeConfig>;
}

/** The command that lets an account change the serve config. */
export function operatorCommand(user: string): string {
  return `sudo tailscale set --operator=${shellWord(user)}`;
}

const MAX_CONFLICTS = 3;

/** Lets `change` edit the daemon's config in place, and starts again if someone else saves first. */
export async function changeServeConfig(
  tailscale: LocalApi,
  change: (config: ServeConfig) => void,
): Promise<void> {
  for (let conflicts = 0;; conflicts++) {
    const current = await tailscale.call("serve-config");
    const config = jsonOf<ServeConfig | null>(current) ?? {};
    const before = JSON.stringify(config);
    change(config);
    const body = JSON.stringify(config);
    if (body === before) return;

    const headers = { "If-Match": current.etag ?? "" };
    const saved = await tailscale.call("serve-config", { method: "POST", headers, body });
    if (saved.status === 401 || saved.status === 403) {
      // By name: a system service's account is not that of whoever reads this.
      const { username } = process.getBuiltinModule("node:os").userInfo();
      throw new TincanError("this user may not change Tailscale's serve settings", {
        hint: `run: ${operatorCommand(username)}`,
      });
    }
    if (saved.status !== 412 || conflicts === MAX_CONFLICTS) return jsonOf(saved);
  }
}
