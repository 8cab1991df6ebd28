import assert from "node:assert/strict";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { localTeam } from "./processes.ts";

/** The relay's flags for a gateway on a free port of loopback. */
export function gatewayFlags() {
  const probe = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const address = `127.0.0.1:${probe.addr.port}`;
  probe.close();
  return ["--gateway-listen", address, "--gateway-url", `http://${address}`];
}

/** A `--local` relay with a gateway on loopback. */
export async function gatewayTeam(names, env = {}) {
  const flags = gatewayFlags();
  return Object.assign(await localTeam(names, flags, env), { gatewayFlags: ["--local", ...flags] });
}

/** Fills in the login page with a plain POST, and gives the address that it redirects to. */
export async function postCode(pageUrl, code) {
  const body = new URLSearchParams([...pageUrl.searchParams, ["code", code]]);
  const response = await fetch(pageUrl.origin + pageUrl.pathname, {
    method: "POST",
    body,
    redirect: "manual",
  });
  assert.equal(response.status, 302, await response.text());
  return response.headers.get("Location");
}

/** The SDK's own OAuth client, through discovery, registration and `logIn`, to a working connection. */
export async function connectConnector(
  url,
  logIn,
  redirectUrl = "https://app.example/callback",
  clientMetadataUrl = undefined,
) {
  const saved = {};
  const authProvider = {
    redirectUrl,
    clientMetadataUrl,
    clientMetadata: { client_name: "Test app", redirect_uris: [redirectUrl] },
    state: () => "a state & more",
    clientInformation: () => saved.client,
    saveClientInformation: (client) => void (saved.client = client),
    tokens: () => saved.tokens,
    saveTokens: (tokens) => void (saved.tokens = tokens),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: (verifier) => void (saved.verifier = verifier),
    redirectToAuthorization: (page) => void (saved.page = page),
  };
  const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
  const first = newTransport();
  await assert.rejects(new Client({ name: "app", version: "1" }).connect(first), UnauthorizedError);
  const { searchParams: back } = new URL(await logIn(saved.page));
  assert.deepEqual([back.get("state"), back.get("iss")], ["a state & more", new URL(url).origin]);
  await first.finishAuth(back.get("code"));

  const client = new Client({ name: "app", version: "1" });
  await client.connect(newTransport());
  const call = (name, args) => client.callTool({ name, arguments: args });
  return { client, call, saved, [Symbol.asyncDispose]: () => client.close() };
}
