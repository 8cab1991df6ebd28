import { toBytes } from "../../protocol/bytes.ts";
import { MAX_ATTACHMENT_BYTES, MAX_ATTACHMENTS, MAX_JOIN_BYTES } from "../../protocol/limits.ts";
import { refuse } from "../../protocol/refusals.ts";
import { allowlistFaultsSchema, joinSchema } from "../../protocol/schemas.ts";
import type { Capabilities, Roster, Whoami } from "../../protocol/wire.ts";
import { VERSION } from "../../host/build.ts";
import { exists } from "../../host/files.ts";
import { trace } from "../mailbox/trace.ts";
import { settingsFaults } from "../settings_faults.ts";
import { confirm } from "../team/identify.ts";
import { join } from "../team/join.ts";
import { expiringKeys } from "../team/key_expiry.ts";
import { roster } from "../team/roster.ts";
import { agentOnly, agentOrAdmin, anyMachine, anyone, jsonBody, type Routes } from "./call.ts";
import { canMultiplex } from "./multiplex_route.ts";
import { fitted } from "./response_size.ts";

const CAPABILITIES: Capabilities = {
  attachments: true,
  max_attachment_bytes: MAX_ATTACHMENT_BYTES,
  max_attachments: MAX_ATTACHMENTS,
  idempotency_key: true,
  keep_unseen: true,
  taker: true,
  poll_budget: true,
  poll_claim: true,
  two_answers: true,
  peek_cursor: true,
  address_proof: true,
  hello_signature: true,
  progress: true,
  needs_input: true,
  groups: true,
  search: true,
  urgent: true,
  ping: true,
  about: true,
  sessions: true,
  join_only_as: true,
  late_replies: true,
  recent_mail: true,
  workspaces: true,
  abandon: true,
  short_ids: true,
  poll_renew: true,
  poll_urgent: true,
  starts_no_work: true,
  threads: true,
  further_replies: true,
  open_asks: true,
  ttl: true,
  log: true,
  upkeep: true,
  alerts: true,
  runs: true,
  guests: true,
};

const joinBody = jsonBody(joinSchema, { maxBytes: MAX_JOIN_BYTES });

/** The routes by which an agent joins the team and learns about it. */
export function addTeamRoutes(routes: Routes): void {
  routes.get("/v1/hello", anyone, (c) => {
    const nonce = c.req.query("nonce") ?? "";
    const { length } = toBytes(nonce);
    if (length < 16 || length > 128) throw refuse.malformed("nonce must be 16 to 128 bytes");
    const { keys, network: { urls, origins = urls } } = c.env.engine;
    const at = origins().find((origin) => origin === c.req.query("at"));
    return c.json({ service: "agent-tincan-relay", ...keys?.proofs(nonce, at) });
  });

  routes.post("/v1/join", anyMachine, joinBody, async (c) => {
    const machine = c.get("machine");
    const { code, only_as } = c.get("body");
    return c.json({ name: await join(c.env.engine, machine, code, only_as) });
  });

  routes.get("/v1/whoami", agentOnly, (c) => {
    // If it has just been removed, it must not be told the key that its removal made.
    confirm(c.env.engine, c.get("agent"));
    const { id, name, kind } = c.get("agent");
    const { keys, network: { urls } } = c.env.engine;
    return c.json<Whoami>({
      name,
      agent_id: id,
      kind,
      relay_key: keys?.shared ?? "",
      relay_public_key: keys?.publicKey,
      relay_urls: urls(),
      relay_version: VERSION,
    });
  });

  routes.get("/v1/agents", agentOrAdmin, (c) => {
    const guests = c.env.engine.store.agents.guests().map(({ name }) => name);
    return c.json<Roster>({
      agents: roster(c.env.engine),
      relay_version: VERSION,
      has_owner: true,
      guests: guests.length > 0 ? guests : undefined,
    });
  });

  routes.get("/v1/capabilities", agentOrAdmin, (c) => {
    const approval_gates = exists(`${c.env.engine.dir}/approval.json`);
    const settings_faults = settingsFaults(c.env.engine).length;
    const viewer = c.get("viewer");
    const keys = expiringKeys(c.env.engine, viewer === "admin" ? undefined : viewer.node_id);
    return c.json({
      ...CAPABILITIES,
      multiplex: canMultiplex(c),
      approval_gates,
      settings_faults,
      expiring_keys: keys.length > 0 ? keys.map(({ key: _, ...warning }) => warning) : undefined,
      hostname: Deno.hostname(),
    });
  });

  routes.put("/v1/allowlist-faults", agentOnly, jsonBody(allowlistFaultsSchema), (c) => {
    c.env.engine.allowlistFaults.set(c.get("agent").id, c.get("body"));
    return c.json(c.get("body"));
  });

  routes.get("/v1/trace/:id", agentOrAdmin, (c) => {
    const chain = trace(c.env.engine, c.get("viewer"), c.req.param("id"));
    return c.json(fitted(c, chain, chain.steps));
  });
}
