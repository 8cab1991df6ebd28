/** What routes share: middleware for who may call and for what they may send. */
import type { Context, Hono, MiddlewareHandler } from "hono";
import type * as z from "zod";
import { readAtMost } from "../../protocol/bytes.ts";
import { checkWorkspace } from "../../protocol/checks.ts";
import { explain } from "../../protocol/errors.ts";
import { MAX_SMALL_HTTP_BODY_BYTES } from "../../protocol/limits.ts";
import { OWNER_NAME } from "../../protocol/names.ts";
import { refuse } from "../../protocol/refusals.ts";
import { sessionSchema } from "../../protocol/schemas.ts";
import {
  AGENT_HEADER,
  AGENT_ID_HEADER,
  FEATURES_HEADER,
  type OpenClaim,
  SESSION_HEADER,
  VERSION_HEADER,
  WORKSPACE_HEADER,
} from "../../protocol/wire.ts";
import type { Caller, CallLimits, IdentifyAgain } from "../caller.ts";
import type { Engine } from "../engine.ts";
import { keepAlive, openClaims } from "../mailbox/sessions.ts";
import type { Agent } from "../store/agent_table.ts";
import { adminName, callingMachine, identify } from "../team/identify.ts";
import { member } from "../team/members.ts";

export interface CallEnv {
  Bindings: {
    engine: Engine;
    caller: Caller;
    limits?: CallLimits;
    identifyAgain?: IdentifyAgain;
    /** Set once the caller is known to be one. */
    agent?: Agent;
  };
}
export type Routes = Hono<CallEnv>;
export type HttpCall = Pick<Context<CallEnv>, "env" | "req">;

/** What an HTTP call and a multiplexed one have in common. */
export interface Call {
  env: CallEnv["Bindings"];
  req: {
    header(name: string): string | undefined;
    query(name: string): string | undefined;
    param(name: string): string | undefined;
    raw: { signal: AbortSignal };
  };
}

/** Middleware that gives the handler a value, as `c.get(name)`. */
type Provides<Name extends string, Value> = MiddlewareHandler<
  CallEnv & { Variables: Record<Name, Value> }
>;

const accessRules = new WeakSet<object>();

/**
 * Middleware that says who may call a route: `check` throws for anyone else, and the handler gets
 * its result as `c.get(name)`. Every route must start with one, or the router refuses to be built.
 */
export function accessRule<Name extends string, Value>(
  name: Name,
  check: (call: HttpCall) => Value | Promise<Value>,
): Provides<Name, Value> {
  const rule: MiddlewareHandler = async (c, next) => {
    c.set(name, await check(c));
    return next();
  };
  accessRules.add(rule);
  return rule;
}

export function isAccessRule(handler: object): boolean {
  return accessRules.has(handler);
}

export const anyone = accessRule("caller", ({ env }) => env.caller);
/** Any machine of the tailnet, whether or not it has joined. */
export const anyMachine = accessRule("machine", ({ env }) => callingMachine(env.caller));
export const agentOnly = accessRule("agent", callingAgent);
export const adminOnly = accessRule("admin", callingAdmin);
export const agentOrAdmin = accessRule<"viewer", Agent | "admin">(
  "viewer",
  (call) => {
    if (!adminName(call.env.caller)) return callingAgent(call);
    callingAdmin(call);
    return "admin";
  },
);

export async function callingAgent({ env, req }: Call): Promise<Agent> {
  const { engine, caller } = env;
  engine.store.db.checkCaches();
  const id = Number(req.header(AGENT_ID_HEADER));
  const chosen = req.header(AGENT_HEADER);
  if (chosen === OWNER_NAME && !adminName(caller)) throw refuse.notOwner();
  const agent = chosen === OWNER_NAME
    ? member(engine, OWNER_NAME)
    : await identify(engine, callingMachine(caller), chosen, id);
  env.limits?.recognise(agent.name);
  const session = req.header(SESSION_HEADER);
  const workspace = req.header(WORKSPACE_HEADER) || undefined;
  checkWorkspace(workspace);
  env.agent = {
    ...agent,
    session: session && validate(sessionSchema, session, SESSION_HEADER),
    workspace,
  };
  engine.presence.called(env.agent, req.header(VERSION_HEADER));
  await keepAlive(engine, env.agent);
  return env.agent;
}

/** What goes with every answer to an agent: its open claims, and its new name if it used an old one. */
export function newsForCaller(
  { engine, agent }: Call["env"],
  calledAs: string | null | undefined,
  status: number,
): { held?: OpenClaim[]; renamed?: string } {
  if (!agent) return {};
  // After a 5xx the store may be unreadable, and that answer must stand.
  const claims = status < 500 ? openClaims(engine.store, agent) : [];
  return {
    held: claims.length > 0 ? claims : undefined,
    renamed: agent.former_names && calledAs && calledAs !== agent.name ? agent.name : undefined,
  };
}

/** The admin's name for the audit log. */
export function callingAdmin(call: Call): string {
  const name = adminName(call.env.caller);
  if (!name) throw refuse.notAdmin();
  call.env.limits?.recognise(name);
  call.env.engine.store.db.checkCaches();
  return name;
}

/** Whether the caller lists `feature` among those that it supports. */
export function hasFeature({ req }: Call, feature: "ping" | "large"): boolean {
  return (req.header(FEATURES_HEADER) ?? "").split(",").some((one) => one.trim() === feature);
}

export function validate<T>(schema: z.ZodType<T>, value: unknown, subject: string): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const { path, message } = error.issues[0]!;
  throw refuse.malformed(`${path.join(".") || subject}: ${message}`);
}

export interface BodyOptions {
  maxBytes?: number;
  /** Go clients expect 413 from some routes and 400 from the rest. */
  tooLargeStatus?: 400 | 413;
  /** The JSON that an empty body stands for. */
  emptyMeans?: string;
}

/** Middleware that reads and checks a route's JSON, which the handler gets as `c.get("body")`. */
export function jsonBody<T>(schema: z.ZodType<T>, options: BodyOptions = {}): Provides<"body", T> {
  return async (c, next) => {
    c.set("body", await readJson(c, schema, options));
    return next();
  };
}

export async function readJson<T>(
  { env, req }: HttpCall,
  schema: z.ZodType<T>,
  { maxBytes = MAX_SMALL_HTTP_BODY_BYTES, tooLargeStatus = 400, emptyMeans = "" }: BodyOptions,
): Promise<T> {
  let json: unknown;
  try {
    const read = (): Promise<Uint8Array | undefined> => readBody(req.raw, maxBytes);
    const limits = maxBytes > MAX_SMALL_HTTP_BODY_BYTES ? env.limits : undefined;
    const bytes = await (limits?.readInTurn(read) ?? read());
    if (bytes) json = JSON.parse(strictUtf8.decode(bytes) || emptyMeans);
  } catch (error) {
    throw refuse.malformed(`the HTTP body is not JSON: ${explain(error)}`);
  }
  if (json === undefined) throw refuse.httpBodyTooLarge(tooLargeStatus, maxBytes);
  return validate(schema, json, "the HTTP body");
}

const strictUtf8 = new TextDecoder("utf-8", { fatal: true });

/**
 * Undefined if it is too large. Hono's `bodyLimit` makes a stream of every body, which is slow;
 * the server ends a body at its stated length, so one that states it needs none.
 */
async function readBody(request: Request, maxBytes: number): Promise<Uint8Array | undefined> {
  const length = Number(request.headers.get("Content-Length"));
  if (length > maxBytes) return undefined;
  if (length > 0 && !request.headers.has("Transfer-Encoding")) {
    const bytes = await request.bytes();
    return bytes.length > maxBytes ? undefined : bytes;
  }
  return await readAtMost(request.body ?? ReadableStream.from([]), maxBytes);
}

/** A whole number from the query, or undefined if it is missing or anything else. */
export function wholeNumber({ req }: Call, name: string): number | undefined {
  const text = req.query(name) ?? "";
  return /^\d+$/.test(text) ? Number(text) : undefined;
}
