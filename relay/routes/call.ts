/** What routes share: who is calling, and what they sent. */
import type { Context, Hono } from "hono";
import type * as z from "zod";
import { readAtMost } from "../../protocol/bytes.ts";
import { MAX_HTTP_BODY_BYTES } from "../../protocol/limits.ts";
import { refuse } from "../../protocol/refusals.ts";
import { sessionSchema } from "../../protocol/schemas.ts";
import { explain } from "../../protocol/tincan_error.ts";
import { AGENT_HEADER, SESSION_HEADER, VERSION_HEADER } from "../../protocol/wire.ts";
import type { Caller } from "../caller.ts";
import type { Engine } from "../engine.ts";
import { keepAlive } from "../mailbox/sessions.ts";
import type { Agent } from "../store/agent_table.ts";
import { adminName, callingMachine, identify } from "../team/identify.ts";

export interface CallEnv {
  Bindings: {
    engine: Engine;
    caller: Caller;
    /** Set once the caller is known to be one. */
    agent?: Agent;
  };
}
export type Routes = Hono<CallEnv>;
export type Call = Context<CallEnv>;

export async function asAgent({ env, req }: Call): Promise<Agent> {
  const { engine, caller } = env;
  const agent = await identify(engine, callingMachine(caller), req.header(AGENT_HEADER));
  const session = req.header(SESSION_HEADER);
  env.agent = { ...agent, session: session && validate(sessionSchema, session, SESSION_HEADER) };
  engine.presence.called(agent, req.header(VERSION_HEADER));
  await keepAlive(engine, env.agent);
  return env.agent;
}

/** The admin's name for the audit log. */
export function asAdmin(call: Call): string {
  const name = adminName(call.env.caller);
  if (!name) throw refuse.notAdmin();
  return name;
}

export async function asAgentOrAdmin(call: Call): Promise<Agent | "admin"> {
  return adminName(call.env.caller) ? "admin" : await asAgent(call);
}

export function validate<T>(schema: z.ZodType<T>, value: unknown, subject: string): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const { path, message } = error.issues[0]!;
  throw refuse.malformed(`${path.join(".") || subject}: ${message}`);
}

/** Reads the call's JSON, counting bytes as they arrive. */
export async function readJson<T>(
  { req }: Call,
  schema: z.ZodType<T>,
  tooLargeStatus: 400 | 413 = 400,
  emptyMeans = "",
): Promise<T> {
  let json: unknown;
  try {
    const bytes = await readBody(req.raw);
    if (bytes) {
      json = JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes) || emptyMeans);
    }
  } catch (error) {
    throw refuse.malformed(`the HTTP body is not JSON: ${explain(error)}`);
  }
  if (json === undefined) throw refuse.httpBodyTooLarge(tooLargeStatus);
  return validate(schema, json, "the HTTP body");
}

/** Undefined if it is too large. */
async function readBody(request: Request): Promise<Uint8Array | undefined> {
  const length = Number(request.headers.get("Content-Length"));
  if (length > MAX_HTTP_BODY_BYTES) return undefined;
  // The server ends a body at its stated length, so that one needs no stream, which is slow to make.
  if (length > 0 && !request.headers.has("Transfer-Encoding")) {
    const bytes = await request.bytes();
    return bytes.length > MAX_HTTP_BODY_BYTES ? undefined : bytes;
  }
  return await readAtMost(request.body ?? ReadableStream.from([]), MAX_HTTP_BODY_BYTES);
}

/** A whole number from the query, or undefined if it is missing or anything else. */
export function wholeNumber({ req }: Call, name: string): number | undefined {
  const text = req.query(name) ?? "";
  return /^\d+$/.test(text) ? Number(text) : undefined;
}
