/** The owner's own messages: the page for writing one, and what its forms do. */
import { html } from "hono/html";
import { readAtMost } from "../../protocol/bytes.ts";
import {
  EARLIER_ROUNDS,
  MAX_ATTACHMENT_BYTES,
  MAX_ATTACHMENTS,
  MAX_HTTP_BODY_BYTES,
} from "../../protocol/limits.ts";
import { namesIn, OWNER_NAME } from "../../protocol/names.ts";
import { refuse } from "../../protocol/refusals.ts";
import { TincanError } from "../../protocol/errors.ts";
import { tempFolder } from "../../host/files.ts";
import { basename, join } from "../../host/pathname.ts";
import type { AgentContext } from "../../client/context.ts";
import { openAgent } from "../../client/open_agent.ts";
import { ask, attach, resultsIn } from "../../client/operations/ask.ts";
import type { Engine } from "../engine.ts";
import { LocalClient } from "../local_client.ts";
import { roomClient } from "../room/room.ts";
import { member } from "../team/members.ts";
import type { View } from "./frame.ts";
import { ASK_OR_TELL, editor } from "./message.ts";
import { chainLink } from "./paths.ts";
import { members } from "./team_panels.ts";

export function writeView(engine: Engine, to = ""): View {
  const everyone = engine.home ? ["@all"] : engine.admit ? [] : ["@team"];
  const addresses = members(engine).flatMap(({ address, aliases }) => [address, ...aliases]);
  const content = html`
    <section class="compose">
      <form id="write" action="ui/send" data-keep>
        <div class="filters">
          <label>
            To
            <input name="to" value="${to}" list="addresses" required autocomplete="off"
              autocapitalize="none" placeholder="${[...addresses.slice(0, 2), ...everyone].join(
                ", ",
              )}">
          </label>
          <label class="check"><input type="checkbox" name="urgent"> Urgent</label>
        </div>
        ${editor("Message", ASK_OR_TELL)}
      </form>
      <datalist id="addresses">
        ${[...addresses, ...everyone].map((address) => html`<option value="${address}"></option>`)}
      </datalist>
    </section>
  `;
  const subtitle = "An ask gets a reply, which comes to your inbox.";
  return { title: `Write as ${OWNER_NAME}`, subtitle, content, section: "write" };
}

async function ownerIn(engine: Engine): Promise<AgentContext> {
  const { dir, clock, log, home, admit, network } = engine;
  const openRoom = (...args: Parameters<typeof roomClient>) => Promise.resolve(roomClient(...args));
  if (home) return await openAgent({ flags: { agent: OWNER_NAME, here: true }, openRoom });
  const client = admit ? roomClient(dir, { agent: OWNER_NAME }) : new LocalClient(
    network.urls().at(-1)!,
    () => Promise.resolve({ mailbox: engine, caller: member(engine, OWNER_NAME) }),
  );
  return { agent: OWNER_NAME, client, clock, warn: (problem) => log("warning", { problem }) };
}

interface Form {
  fields: Record<string, string | undefined>;
  /** Of the attached files, which last until this is disposed of. */
  paths: string[];
}

const MAX_FORM_BYTES = MAX_HTTP_BODY_BYTES + MAX_ATTACHMENTS * MAX_ATTACHMENT_BYTES;

/** Reads a form. Its files are saved, since a client sends files by their paths. */
async function readForm(request: Request, stack: DisposableStack): Promise<Form> {
  const bytes = await readAtMost(request.body ?? ReadableStream.from([]), MAX_FORM_BYTES);
  if (!bytes) throw refuse.attachmentTooLarge();
  const entries = await new Response(bytes as Uint8Array<ArrayBuffer>, { headers: request.headers })
    .formData()
    .catch(() => Promise.reject(refuse.malformed("the form cannot be read")));
  const form: Form = { fields: {}, paths: [] };
  for (const [name, value] of entries) {
    // A browser sends every line break as CRLF.
    if (!(value instanceof File)) form.fields[name] = value.replaceAll("\r\n", "\n");
    else if (value.name) {
      const folder = stack.use(tempFolder({ prefix: "tincan-upload-" }));
      const path = join(folder.path, value.name.replace(/[/\\\0]|^\.+$/g, "_"));
      await Deno.writeFile(path, value.stream());
      form.paths.push(path);
    }
  }
  return form;
}

/** What the page does next. */
interface Outcome {
  go?: string;
}

async function send(
  owner: AgentContext,
  { fields, paths }: Form,
  continues?: string,
): Promise<Outcome> {
  const { to = "", body = "", kind, urgent, key = crypto.randomUUID() } = fields;
  const sent = await ask(
    owner,
    {
      to: namesIn(to),
      body,
      paths,
      key,
      continues,
      kind: kind === "notify" ? kind : "ask",
      urgent: Boolean(urgent),
    },
    { waitMs: 0 },
    () => Promise.resolve(),
  );
  const results = resultsIn(sent);
  const failures = "results" in sent
    ? sent.results.flatMap((one) => "error" in one ? `${one.to}: ${one.error}` : [])
    : [];
  if (failures.length > 0) {
    const reached = results.map(({ request }) => request.to).join(", ") || "nobody";
    throw new TincanError(`it was sent to ${reached}, but not to ${failures.join("; ")}`, {
      status: 409,
      hint: "send it again to only those that it missed",
    });
  }
  return {
    go: results.length === 1 ? chainLink(results[0]!.request.id) : "?history&agent=%40owner",
  };
}

const ACTIONS = {
  async reply(
    { client }: AgentContext,
    id: string,
    { fields: { body = "", status }, paths }: Form,
  ) {
    const isDeclined = status === "declined";
    if (!isDeclined && !body.trim() && paths.length === 0) throw refuse.emptyBody();
    const attachments = await attach(client, paths, {});
    await client.reply(id, { body, attachments, status: isDeclined ? status : "answered" });
  },
  async answer({ client }: AgentContext, id: string, { fields }: Form) {
    await client.answer(id, fields.body ?? "");
  },
  async read({ client }: AgentContext, id: string, { fields }: Form) {
    const { request } = await client.get(id, { until: 0 });
    if (request.to === OWNER_NAME) await client.claim(id);
    else await client.ack([{ id, generation: Number(fields.generation) || undefined }]);
  },
};

export type Action = keyof typeof ACTIONS | "continue";

/** Whoever follows up has read the replies so far, so those leave the inbox. */
async function continueThread(
  { store }: Engine,
  owner: AgentContext,
  id: string,
  form: Form,
): Promise<Outcome> {
  const replied = store.requests.inThread(id, EARLIER_ROUNDS)
    .filter(({ unseen, due_at }) => unseen !== null && due_at === null);
  const outcome = await send(owner, form, id);
  await owner.client.ack(replied.map(({ id }) => ({ id })));
  return outcome;
}

/** Does what a form says, as the owner. With no `about`, it sends a new message. */
export async function submit(
  engine: Engine,
  request: Request,
  about?: { id: string; action: Action },
): Promise<Outcome> {
  using stack = new DisposableStack();
  const form = await readForm(request, stack);
  const owner = await ownerIn(engine);
  try {
    if (!about) return await send(owner, form);
    if (about.action === "continue") return await continueThread(engine, owner, about.id, form);
    await ACTIONS[about.action](owner, about.id, form);
    return {};
  } catch (error) {
    if (!(error instanceof TincanError)) throw error;
    // A client's own refusals have no status, and would be taken for a fault of the relay's.
    error.details.status ??= 400;
    for (const path of form.paths) {
      error.message = error.message.replace(path, () => basename(path));
    }
    throw error;
  }
}
