import * as z from "zod";
import { DAY } from "./duration.ts";
import {
  MAX_ACKS,
  MAX_ATTACHMENTS,
  MAX_REPORTED_NAMES,
  MAX_WORKSPACES,
  PEEK_REQUESTS,
} from "./limits.ts";
import { AGENT_NAME, WORKSPACE_NAME } from "./names.ts";
import { MAX_REFUSALS_LISTED, MAX_RUN_TEXT, RUN_ENDINGS } from "./runs.ts";
import { REPLY_STATUSES, REQUEST_KINDS } from "./wire.ts";

/** Go clients spell an absent value as `""` or `null`. */
function optional<T extends z.ZodType>(schema: T) {
  return z.preprocess((value) => value === "" ? undefined : value ?? undefined, schema.optional());
}

/** JSON can spell half a surrogate pair, which UTF-8 cannot store. */
const text = z.string().nullish().transform((value) => value?.toWellFormed() ?? "");

const attachments = optional(
  z.array(z.object({ id: z.string().trim().min(1, "an attachment's id is blank") }))
    .max(MAX_ATTACHMENTS, `a message takes ${MAX_ATTACHMENTS} at most`)
    .refine((list) => new Set(list.map(({ id }) => id)).size === list.length, "an id is repeated"),
);

const generation = optional(z.int().min(0));

const TOO_MANY_ACKS = `send ${MAX_ACKS} at most`;
const acks = optional(
  z.array(z.object({ id: z.string(), generation })).max(MAX_ACKS, TOO_MANY_ACKS),
);

export const sendSchema = z.object({
  to: z.string().trim().default(""),
  body: text,
  kind: optional(z.enum(REQUEST_KINDS)),
  urgent: optional(z.boolean()),
  group: optional(z.string().regex(/^[\w-]{1,64}$/, "use up to 64 letters, digits, _ and -")),
  parent_id: optional(z.string()),
  continues: optional(z.string().trim().min(1)),
  ttl_ms: optional(z.int()),
  attachments,
  idempotency_key: optional(z.string()),
  starts_no_work: optional(z.boolean()),
}).refine(({ to, continues }) => to !== "" || continues, {
  path: ["to"],
  error: "name the agent to send to",
});

export const replySchema = z.object({
  body: text,
  status: optional(z.enum([...REPLY_STATUSES, "needs_input"])),
  further: optional(z.boolean()),
  attachments,
});

export const ackSchema = z.object({
  ids: optional(z.array(z.string())),
  acks,
}).transform(({ ids = [], acks = [] }) => [...ids.map((id) => ({ id })), ...acks])
  .refine((acks) => acks.length <= MAX_ACKS, TOO_MANY_ACKS);

export const progressSchema = z.object({ note: text, step: optional(z.boolean()) });

export const answerSchema = z.object({ body: text, generation });

export const reasonSchema = z.object({ reason: text });

export const aboutSchema = z.object({ about: text });

export const sessionSchema = optional(
  z.string().regex(/^[\w.-]{1,64}$/, "use up to 64 letters, digits and ._-"),
);

export const takerSchema = z.string().regex(
  /^[A-Za-z0-9_-]{8,64}$/,
  "use 8 to 64 letters, digits, _ and -",
);

export const takerBodySchema = z.object({ taker: takerSchema });

export const joinSchema = z.object({ code: text, only_as: optional(z.string()) });

export const inviteSchema = z.object({ name: text, kind: text });

export const allowlistFaultsSchema = z.object({
  broken: z.boolean(),
  unknown_names: z.array(z.string().regex(AGENT_NAME)).max(MAX_REPORTED_NAMES),
});

export const namedSchema = z.object({ name: text });

export const guestSchema = z.object({
  name: text,
  may_ask: z.array(z.string()).min(1, "name an agent that it may ask"),
  needs_approval: optional(z.boolean()),
  expires_in_ms: optional(z.int().min(1).max(3650 * DAY, "use ten years at most")),
});

export const kindSchema = z.object({ kind: text });

const wholeNumber = z.string().regex(/^\d{1,15}$/, "use a whole number").transform(Number)
  .optional();

export const logQuerySchema = z.object({
  about: z.string().max(200).optional(),
  last: wholeNumber,
  before: wholeNumber,
  after: wholeNumber,
});

const runText = z.string().max(MAX_RUN_TEXT).transform((value) => value.toWellFormed());
const time = z.iso.datetime();
const workspace = z.string().regex(WORKSPACE_NAME);

export const runRecordSchema = z.object({
  run: z.object({
    id: z.string().regex(/^[\da-f]{8,32}$/),
    app: runText,
    machine: runText,
    dir: runText,
    started_at: time,
    ended_at: time.optional(),
    exit_code: z.int().optional(),
    stopped: runText.optional(),
    refused: z.array(runText).max(MAX_REFUSALS_LISTED).optional(),
    resume: runText.optional(),
  }),
  requests: z.array(z.string()).max(2 * PEEK_REQUESTS),
});

export const givingBackSchema = z.object({ ending: z.enum(RUN_ENDINGS), reason: runText });

export const listenerReportSchema = z.object({
  workspaces: z.array(workspace).max(MAX_WORKSPACES),
  failing: z.array(z.object({ workspace: workspace.optional(), reason: runText, since: time }))
    .max(MAX_WORKSPACES + 1),
});
