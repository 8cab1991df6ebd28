import type { Context, Next } from "hono";
import { TincanError } from "../../protocol/errors.ts";
import { normalizeName } from "../../protocol/names.ts";
import { refuse } from "../../protocol/refusals.ts";
import { inviteSchema } from "../../protocol/schemas.ts";
import { visibleText } from "../../host/cli/terminal.ts";
import { join } from "../../host/pathname.ts";
import { ADMIN_SOCKET, defaultStateDir, env } from "../../host/paths.ts";
import { normalizeRelay } from "../../client/address.ts";
import { download } from "../attachments/transfer.ts";
import type { Place } from "../dashboard/frame.ts";
import { DASHBOARD_PATH, MAILBOXES_HEADER, mailboxName, PAGE_HEADER } from "../dashboard/paths.ts";
import type { Action } from "../dashboard/write.ts";
import { invite, inviteMessage } from "../team/join.ts";
import { letCallsIn } from "../slices.ts";
import {
  accessRule,
  adminOnly,
  anyone,
  type CallEnv,
  callingAdmin,
  type HttpCall,
  jsonBody,
  type Routes,
} from "./call.ts";

let loading: Promise<typeof import("../dashboard/pages.ts")> | undefined;

/** It is loaded only once somebody looks, and a library at a time, since all take a tenth of a second. */
const dashboard = () =>
  loading ??= (async () => {
    await import("markdown-it");
    await letCallsIn();
    await import("../dashboard/highlighter.ts");
    await letCallsIn();
    return await import("../dashboard/pages.ts");
  })();

const adminOnPage = accessRule("admin", (call) => {
  if (!call.req.header(PAGE_HEADER)) throw refuse.browser(`no ${PAGE_HEADER} header`);
  return callingAdmin(call);
});

/** All that a browser can reach. No route here acts as an agent other than the owner. */
export function addDashboardRoutes(routes: Routes): void {
  routes.use(`${DASHBOARD_PATH}/*`, showErrorAsPage);
  routes.get(DASHBOARD_PATH, adminOnly, async (c) => {
    const { respond, viewFor } = await dashboard();
    const isScript = Boolean(c.req.header(PAGE_HEADER));
    const view = await viewFor(c.env.engine, c.req.query(), {
      isScript,
      adminFlags: adminFlags(c),
    });
    return respond(view, isScript ? undefined : placeOf(c));
  });

  routes.get(`${DASHBOARD_PATH}/`, anyone, (c) => c.redirect(`..${DASHBOARD_PATH}`));

  routes.get(`${DASHBOARD_PATH}/files/:id`, adminOnly, async (c) => {
    const { FILE_HEADERS, IMAGE_TYPES, isReadable } = await dashboard();
    const { attachment, body } = await download(c.env.engine, "admin", c.req.param("id"));
    if (c.req.query("text") !== undefined && isReadable(attachment)) {
      const text = (await new Response(body).text()).replaceAll("\r\n", "\n");
      return c.text(visibleText(text), 200, FILE_HEADERS);
    }
    const type = IMAGE_TYPES.includes(attachment.mime)
      ? attachment.mime
      : "application/octet-stream";
    return c.body(body, 200, {
      ...FILE_HEADERS,
      "Content-Type": type,
      "Content-Length": String(attachment.size),
    });
  });

  routes.post(`${DASHBOARD_PATH}/invite`, adminOnPage, jsonBody(inviteSchema), async (c) => {
    const admin = c.get("admin");
    const { engine } = c.env;
    if (engine.admit) throw refuse.malformed("a room needs no invites");
    const typed = c.get("body");
    const made = await invite(engine, admin, normalizeName(typed.name), typed.kind);
    const { message } = inviteMessage(made, normalizeRelay(engine.network.urls().at(-1)!));
    const moves = engine.store.agents.named(made.name)
      ? ` ${made.name} has joined already: the code moves it, with its mail, to whoever uses it.`
      : "";
    const [label] = engine.store.overview.liveInvites(engine.clock.now(), made.name);
    return c.json({ message, invite: label, note: `The code works once, for 10 minutes.${moves}` });
  });

  routes.post(
    `${DASHBOARD_PATH}/requests/:id/:action{(?:approve|deny|cancel|stop)}`,
    adminOnPage,
    (c) => {
      const { id, action } = c.req.param();
      const verb = action === "stop" ? "cancel" : action;
      const url = new URL(`/v1/admin/requests/${encodeURIComponent(id)}/${verb}`, c.req.url);
      return routes.fetch(new Request(url, c.req.raw), c.env);
    },
  );

  routes.post(`${DASHBOARD_PATH}/send`, adminOnPage, async (c) => c.json(await submitForm(c)));

  routes.post(
    `${DASHBOARD_PATH}/requests/:id/:action{(?:reply|answer|read|continue)}`,
    adminOnPage,
    async (c) => c.json(await submitForm(c, c.req.param() as { id: string; action: Action })),
  );
}

async function submitForm(
  { env, req }: HttpCall,
  about?: { id: string; action: Action },
): Promise<object> {
  env.limits?.allowUpload();
  return await (await dashboard()).submit(env.engine, req.raw, about);
}

function placeOf({ env, req }: HttpCall): Place {
  const mailboxes = req.header(MAILBOXES_HEADER);
  return { mailbox: mailboxName(env.engine), mailboxes, query: req.query("q") };
}

/** What the viewer's own admin commands need in order to reach this relay. */
function adminFlags({ env: { engine, caller } }: HttpCall): string[] {
  if (caller.via === "machine") return ["--relay", engine.network.urls().at(-1)!];
  const isDefault = env("HOME") && engine.dir === defaultStateDir();
  return isDefault ? [] : ["--socket", join(engine.dir, ADMIN_SOCKET)];
}

/** A person gets a page. The page's own script wants JSON. */
async function showErrorAsPage(c: Context<CallEnv>, next: Next): Promise<void> {
  await next();
  if (c.res.status < 400 || c.req.method !== "GET" || c.req.header(PAGE_HEADER)) return;
  const error = c.error instanceof TincanError && c.error.details.status
    ? c.error
    : c.error
    ? refuse.internal(c.error)
    : new TincanError("there is no such page", {
      status: 404,
      hint: "start again from the overview",
    });
  c.res = await (await dashboard()).errorPage(error, c.req.raw, placeOf(c));
}
