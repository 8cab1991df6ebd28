export const SUFFIX = "tail1234.ts.net";

/** A whois answer in tailscaled's shape. */
export function node(name, { suffix = SUFFIX, login = "owner@example.com", tags, hostname } = {}) {
  return {
    Node: {
      StableID: `n-${name}-${suffix}`,
      Name: `${name}.${suffix}.`,
      Tags: tags,
      Created: new Date().toISOString(),
      Hostinfo: { Hostname: hostname ?? name },
    },
    UserProfile: { LoginName: login },
  };
}

/** A stand-in for tailscaled's LocalAPI, on a socket or, given a token, on a loopback port. */
export function fakeTailscale({ socket, token, nodes }) {
  const daemon = {
    nodes,
    state: "Running",
    failWith: undefined,
    whoisCalls: 0,
    hasTun: true,
    addresses: ["127.0.0.1", "::1"],
  };
  const listen = socket ? { path: socket } : { hostname: "127.0.0.1", port: 0 };
  const server = Deno.serve({ ...listen, onListen() {} }, ({ url, headers }) => {
    const refuse = (status) => new Response("no\n", { status });
    if (headers.get("Host") !== "local-tailscaled.sock") return refuse(403);
    if (token && headers.get("Authorization") !== `Basic ${btoa(`:${token}`)}`) return refuse(401);
    if (daemon.failWith) return refuse(daemon.failWith);

    const { pathname, searchParams } = new URL(url);
    if (pathname === "/localapi/v0/status") {
      return Response.json({
        BackendState: daemon.state,
        TUN: daemon.hasTun,
        TailscaleIPs: daemon.addresses,
        Peer: null,
        Self: {
          ID: "n-hub",
          DNSName: `hub.${SUFFIX}.`,
          TailscaleIPs: daemon.addresses,
          CapMap: null,
          KeyExpiry: daemon.keyExpiry,
        },
        CurrentTailnet: { MagicDNSSuffix: SUFFIX },
      });
    }
    daemon.whoisCalls++;
    const found = daemon.state === "Running" && daemon.nodes[searchParams.get("addr")];
    return pathname === "/localapi/v0/whois" && found ? Response.json(found) : refuse(404);
  });
  return Object.assign(daemon, {
    port: server.addr.port,
    [Symbol.asyncDispose]: () => server.shutdown(),
  });
}
