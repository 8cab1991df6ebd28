import { createHmac } from "node:crypto";
import type { Context, Hono, Next } from "hono";
import * as z from "zod";
import { readAtMost, toText } from "../../protocol/bytes.ts";
import { explain, TincanError } from "../../protocol/errors.ts";
import { KIB } from "../../protocol/limits.ts";
import { systemRandom } from "../../host/random.ts";
import { sha256Bytes } from "../../host/sha256.ts";
import { jsonIn } from "../../client/http/failures.ts";
import { ClientDocuments, isDocumentUrl } from "./client_documents.ts";
import type { Authorization, Grants } from "./grants.ts";
import { loginPage } from "./login_page.ts";

const MAX_REDIRECT_URIS = 8;
const MAX_URI_LENGTH = 2000;
const MAX_FORM_BYTES = 32 * KIB;
const GRANT_TYPES = ["authorization_code", "refresh_token"];
const AUTHORIZE_FIELDS = [
  "response_type",
  "client_id",
  "redirect_uri",
  "code_challenge",
  "code_challenge_method",
  "state",
  "resource",
];

const registration = z.object({
  redirect_uris: z.array(z.string().refine(isAllowedRedirect)).min(1).max(MAX_REDIRECT_URIS),
  client_name: z.string().nullish(),
});

export interface GatewayOptions {
  /** The public origin. Every URL is built from it, never from a request. */
  origin(): string;
  /** Signs client ids. */
  key: string;
  grants: Grants;
  documents?: ClientDocuments;
}

type BodyEnv = { Variables: { body: string } };
type Form = Record<string, string | undefined>;

/** An OAuth 2.1 authorization server for public clients, whose only login is the owner's code. */
export function addOAuthRoutes(routes: Hono, options: GatewayOptions): void {
  const { origin, key, grants, documents = new ClientDocuments() } = options;
  routes.get(
    "/.well-known/oauth-protected-resource/:path{mcp}?",
    (c) => c.json({ resource: `${origin()}/mcp`, authorization_servers: [origin()] }),
  );

  routes.get("/.well-known/oauth-authorization-server", (c) =>
    c.json({
      issuer: origin(),
      authorization_endpoint: `${origin()}/authorize`,
      token_endpoint: `${origin()}/token`,
      registration_endpoint: `${origin()}/register`,
      response_types_supported: ["code"],
      grant_types_supported: GRANT_TYPES,
      code_challenge_methods_supported: ["S256"],
      token_endpoint_auth_methods_supported: ["none"],
      authorization_response_iss_parameter_supported: true,
      client_id_metadata_document_supported: true,
    }));

  routes.post("/register", smallBody, (c) => {
    const { data: client } = registration.safeParse(jsonIn(c.get("body")));
    if (!client) {
      const rule =
        `send JSON with 1 to ${MAX_REDIRECT_URIS} redirect_uris, each https or on loopback`;
      return oauthError(c, 400, "invalid_redirect_uri", rule);
    }
    return c.json({
      client_id: newClientId(key, client.redirect_uris),
      client_name: client.client_name ?? undefined,
      redirect_uris: client.redirect_uris,
      token_endpoint_auth_method: "none",
      grant_types: GRANT_TYPES,
      response_types: ["code"],
    }, 201);
  });

  routes.get("/authorize", (c) => authorize(options, documents, c.req.query(), undefined));
  routes.post("/authorize", smallBody, (c) => {
    const form = formIn(c.get("body"));
    return authorize(options, documents, form, form.code ?? "");
  });

  routes.post("/token", smallBody, async (c) => {
    const form = formIn(c.get("body"));
    const { grant_type, client_id = "", code = "", code_verifier = "", refresh_token = "" } = form;
    if (!GRANT_TYPES.includes(grant_type!)) {
      return oauthError(c, 400, "unsupported_grant_type", `use ${GRANT_TYPES.join(" or ")}`);
    }
    // A grant is tied to its client, so a login outlasts trouble with that client's document.
    if (!isClient(key, client_id) && !isDocumentUrl(client_id)) {
      return oauthError(c, 401, "invalid_client", "register again");
    }
    if (!isForUs(form, origin())) return oauthError(c, 400, "invalid_target", "unknown resource");

    const challenge = urlSafeSha256(code_verifier);
    const isRight = ({ clientId, redirectUri, codeChallenge }: Authorization): boolean =>
      clientId === client_id && codeChallenge === challenge &&
      redirectUri === (form.redirect_uri ?? redirectUri);
    const tokens = grant_type === "refresh_token"
      ? await grants.refresh(refresh_token, client_id)
      : await grants.redeem(code, isRight);
    return tokens
      ? c.json(tokens)
      : oauthError(c, 400, "invalid_grant", "connect again with a new code");
  });
}

/** Shows the login page, or given a code, checks it and sends the browser back to its app. */
async function authorize(
  { origin, key, grants }: GatewayOptions,
  documents: ClientDocuments,
  form: Form,
  loginCode: string | undefined,
): Promise<Response> {
  const fault = faultIn(form, origin()) ?? await faultInClient(form, key, documents);
  // Anyone can register a redirect, so sending errors there would make this an open redirector.
  if (fault) {
    const problem = `The app's request is invalid: ${fault}. Add the connector again.`;
    return loginPage(400, undefined, problem);
  }

  const authorization = {
    clientId: form.client_id!,
    redirectUri: form.redirect_uri!,
    codeChallenge: form.code_challenge!,
  };
  const back = new URL(authorization.redirectUri);
  const fields = Object.fromEntries(
    AUTHORIZE_FIELDS.flatMap((name) => form[name] ? [[name, form[name]]] : []),
  );
  const page = { destination: back.host, fields };
  if (loginCode === undefined) return loginPage(200, page);
  try {
    back.searchParams.set("code", await grants.logIn(loginCode, authorization));
  } catch (error) {
    if (!(error instanceof TincanError)) throw error;
    return loginPage(error.details.status!, page, `${explain(error)}.`);
  }
  if (form.state) back.searchParams.set("state", form.state);
  back.searchParams.set("iss", origin());
  return new Response(null, { status: 302, headers: { Location: back.href } });
}

function faultIn(form: Form, origin: string): string | undefined {
  const { redirect_uri = "", code_challenge = "" } = form;
  if (!isAllowedRedirect(redirect_uri)) return "its redirect address must be https or on loopback";
  const hasPkce = form.code_challenge_method === "S256" && /^[\w-]{43}$/.test(code_challenge);
  if (form.response_type !== "code" || !hasPkce) return "it must ask for a code, with PKCE S256";
  return isForUs(form, origin) ? undefined : "it names another server";
}

async function faultInClient(
  { client_id = "", redirect_uri = "" }: Form,
  key: string,
  documents: ClientDocuments,
): Promise<string | undefined> {
  let known = isClient(key, client_id) ? client_id.split(".").slice(1, -1) : [];
  if (isDocumentUrl(client_id)) {
    try {
      const listed = await documents.redirectUrisOf(client_id);
      known = listed.filter(isAllowedRedirect).map(fingerprint);
    } catch (error) {
      return `the relay cannot use the document at ${client_id}: ${explain(error)}`;
    }
  }
  if (known.includes(fingerprint(redirect_uri))) return undefined;
  return "it is not registered for that redirect address";
}

function isForUs({ resource }: Form, origin: string): boolean {
  return !resource || [origin, `${origin}/mcp`].includes(resource.replace(/\/$/, ""));
}

/** Middleware that reads a small body. One that is too large or cut off is refused as if empty. */
async function smallBody(c: Context<BodyEnv>, next: Next): Promise<void> {
  const { body } = c.req.raw;
  const bytes = body && await readAtMost(body, MAX_FORM_BYTES).catch(() => undefined);
  c.set("body", bytes ? toText(bytes) : "");
  await next();
}

function urlSafeSha256(text: string): string {
  return sha256Bytes(text).toBase64({ alphabet: "base64url", omitPadding: true });
}

function formIn(body: string): Form {
  return Object.fromEntries(new URLSearchParams(body));
}

function oauthError(
  c: Context,
  status: 400 | 401,
  error: string,
  error_description: string,
): Response {
  return c.json({ error, error_description }, status);
}

// Anyone on the internet may register a client, so registering stores nothing: a client's id is
// itself a signed list of its redirect addresses. A flood can fill no disk and evict nobody.

export function isLoopback({ hostname }: URL): boolean {
  return ["localhost", "127.0.0.1", "[::1]"].includes(hostname);
}

function isAllowedRedirect(uri: string): boolean {
  const url = URL.parse(uri);
  if (!url || uri.length > MAX_URI_LENGTH || uri.includes("#") || url.username || url.password) {
    return false;
  }
  return url.protocol === "https:" || (url.protocol === "http:" && isLoopback(url));
}

/** An app on the user's own machine cannot know its port in advance, so that is left out. */
function fingerprint(uri: string): string {
  const exact = isLoopback(new URL(uri))
    ? uri.replace(/^(\w+:\/\/[^/]+?):\d+(?=[/?]|$)/, "$1")
    : uri;
  return urlSafeSha256(exact).slice(0, 22);
}

function signed(key: string, content: string): string {
  const signature = createHmac("sha256", key).update(`tincan-gateway-client:${content}`);
  return `${content}.${signature.digest("base64url").slice(0, 22)}`;
}

function newClientId(key: string, redirectUris: string[]): string {
  return signed(key, [systemRandom(8).toHex(), ...redirectUris.map(fingerprint)].join("."));
}

function isClient(key: string, clientId: string): boolean {
  return clientId === signed(key, clientId.slice(0, clientId.lastIndexOf(".")));
}
