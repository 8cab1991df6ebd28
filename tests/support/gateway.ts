import { createHash } from "node:crypto";
import { ClientDocuments } from "../../relay/gateway/client_documents.ts";
import { createGateway } from "../../relay/gateway/gateway.ts";
import { startTeam } from "./team.ts";

export const [ORIGIN, REDIRECT, VERIFIER] = [
  "https://gw.example",
  "https://app.example/cb",
  "v".repeat(43),
];

/** The gateway with no socket, on the fake clock, and a registered client. */
export async function gatewayOnTeam(internet = { lookup: () => Promise.resolve([]) }) {
  const team = await startTeam(["ada"], { network: { gatewayUrl: () => Promise.resolve(ORIGIN) } });
  const documents = new ClientDocuments(team.clock, internet);
  const call = async (path, { delivered = true, ...init } = {}) => {
    const { keys, grants } = team.relay();
    const gateway = createGateway({ origin: () => ORIGIN, key: keys.gateway, grants, documents });
    const response = await gateway(
      new Request(`http://spoofed.example${path}`, init),
      Promise.resolve(delivered),
    );
    const { status, headers } = response;
    const text = await response.text();
    return { status, headers, text, body: text.startsWith("{") ? JSON.parse(text) : undefined };
  };
  const post = (path, form) => call(path, { method: "POST", body: new URLSearchParams(form) });
  const register = (redirect_uris) =>
    call("/register", { method: "POST", body: JSON.stringify({ redirect_uris }) });
  const { client_id } = (await register([REDIRECT, "http://localhost:1/cb"])).body;
  const request = {
    client_id,
    redirect_uri: REDIRECT,
    response_type: "code",
    code_challenge_method: "S256",
    code_challenge: createHash("sha256").update(VERIFIER).digest("base64url"),
  };
  const newCode = async () =>
    (await team.admin.post("/v1/admin/connect", { name: "gpt" })).body.code;
  const authorize = async (code) =>
    new URL((await post("/authorize", { ...request, code })).headers.get("Location")).searchParams
      .get("code");
  const redeem = (code, more) =>
    post("/token", {
      grant_type: "authorization_code",
      client_id,
      code,
      code_verifier: VERIFIER,
      ...more,
    });
  return Object.assign(team, {
    ...{ call, post, register, request, newCode, authorize, redeem },
    logIn: async () => (await redeem(await authorize(await newCode()))).body,
    refresh: (refresh_token, more) =>
      post("/token", { grant_type: "refresh_token", client_id, refresh_token, ...more }),
    tool: (token, name, more) =>
      call("/mcp", {
        method: "POST",
        body: JSON.stringify({
          jsonrpc: "2.0",
          id: 1,
          method: "tools/call",
          params: { name, arguments: {} },
        }),
        ...more,
        headers: {
          Authorization: `Bearer ${token}`,
          Accept: "application/json, text/event-stream",
          "Content-Type": "application/json",
          ...more?.headers,
        },
      }),
  });
}
