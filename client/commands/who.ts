/** The commands that list sessions and name them. */
import { TincanError } from "../../protocol/errors.ts";
import { AGENT_NAME, normalizeName, OWNER_NAME, RELAY_NAME } from "../../protocol/names.ts";
import { refuse } from "../../protocol/refusals.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { report } from "../../host/cli/terminal.ts";
import { ADMIN_OPTIONS, openViews } from "../admin_connection.ts";
import { chosenAgent, shellName } from "../config.ts";
import { exactAddress, HOW_TO_BE_THERE, openSessionCalled } from "../home/addresses.ts";
import {
  enclosingRun,
  enclosingSession,
  type HomeSession,
  homeSessions,
  nameSession,
  openSessions,
  worktreeOf,
} from "../home/sessions.ts";
import { who } from "../operations/who.ts";
import { PLACE_OPTIONS } from "../profile.ts";
import { whoText } from "../text/listings.ts";

export const whoCommand = defineCommand({
  usage: "",
  description: "Lists everyone that you can reach, and what each is doing:\n" +
    "the sessions on this machine (home), this project's room, and the team.",
  options: { ...ADMIN_OPTIONS, ...PLACE_OPTIONS },
  examples: ["tincan who", "tincan who --here --json"],
  async run(invocation) {
    const { flags } = invocation;
    const session = await enclosingSession();
    const named = flags.as ?? chosenAgent(flags) ?? (flags.socket && OWNER_NAME);
    const actor = named || (session ?? enclosingRun() ? undefined : shellName());
    const found = await who(openViews(invocation), session?.address, actor);
    await report(flags, found, whoText(found, Date.now(), actor === OWNER_NAME));
  },
});

export const nameCommand = defineCommand({
  usage: "<name> [who]",
  description:
    'Gives a session on this machine a name that works as its address; "" removes it.\n' +
    "Without WHO it is the session that runs this, or else the only one in this folder.",
  options: {},
  examples: ["tincan name reviewer", "tincan name reviewer codex/billing"],
  async run({ args: [typed, address], flags }) {
    const name = normalizeName(typed!);
    const session = address ? openSessionCalled(address) : await sessionHere();
    if (name) await checkName(name, session);
    // A closed session gives up its name to an open one.
    for (const other of homeSessions()) {
      if (other.name === name) nameSession(other, undefined);
    }
    nameSession(session, name);
    const text = name ? `is now also called ${name}` : "has no other name now";
    await report(flags, { address: session.address, name }, `${session.address} ${text}.`);
  },
});

async function sessionHere(): Promise<HomeSession> {
  const dir = worktreeOf(Deno.cwd());
  const open = openSessions();
  const inFolder = open.filter((one) => one.dir === dir);
  const session = await enclosingSession() ?? (inFolder.length === 1 ? inFolder[0] : undefined);
  if (session) return session;
  const addresses = open.map((one) => exactAddress(one, open)).join(", ");
  throw new TincanError("cannot tell which session to name", {
    hint: addresses ? `add its address, one of: ${addresses}` : HOW_TO_BE_THERE,
  });
}

async function checkName(name: string, session: HomeSession): Promise<void> {
  if (!AGENT_NAME.test(name) || name === RELAY_NAME) throw refuse.badName(name);
  const { APPS, homeNameOf } = await import("../apps/lookup.ts");
  const holder = openSessions().find((one) => one.name === name && one.address !== session.address);
  const owner = holder?.address ??
    APPS.find((app) => [app.id, homeNameOf(app)].includes(name))?.label;
  if (owner) throw new TincanError(`"${name}" already means ${owner}`, { hint: "choose another" });
}
