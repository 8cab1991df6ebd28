/** This user's running sessions, and which of them an MCP server is running in. */
import { explain } from "../../protocol/errors.ts";
import { env } from "../../host/paths.ts";
import type { Found, SessionApp } from "./live_session.ts";
import { appOfClient, appsWith } from "./lookup.ts";
import { textOf } from "./records.ts";
import { refuseOnWindows } from "../../host/unix_only.ts";

export interface DiscoverOptions {
  only?: SessionApp;
  /** Whether what dead sessions left in tincan's own folder may be removed. */
  tidy?: boolean;
}

/** Trouble with one app never hides the sessions of another. */
export async function discover({ only, tidy = false }: DiscoverOptions = {}): Promise<Found> {
  refuseOnWindows("reaching an open session");
  const apps = only ? [only] : appsWith("sessions");
  const found = await Promise.all(apps.map((app) => sessionsOf(app, tidy)));
  return {
    sessions: found.flatMap(({ sessions }) => sessions),
    problems: found.flatMap(({ problems }) => problems),
    isPartial: found.some(({ isPartial }) => isPartial),
  };
}

async function sessionsOf(app: SessionApp, tidy: boolean): Promise<Found> {
  try {
    const adapter = await app.sessions.load();
    const found = await adapter.find({ tidy });
    return { ...found, sessions: found.sessions.map((session) => ({ ...session, app })) };
  } catch (error) {
    const problem = `cannot list the sessions of ${app.id}: ${explain(error)}`;
    return { sessions: [], problems: [problem], isPartial: true };
  }
}

/** The app that an MCP server is running in. */
export interface Host {
  app: SessionApp;
  /** The calling session's id, if the app names it in its tool calls. */
  callerId?: string;
}

/**
 * Undefined in an app that has no live sessions: it can send, but cannot be reached.
 * `meta` has the `_meta` fields of the calls so far.
 */
export function hostOf(
  clientName: string | undefined,
  meta: Record<string, unknown>,
): Host | undefined {
  const apps = appsWith("sessions");
  const callerIdIn = ({ sessions: { metaField } }: SessionApp): string | undefined =>
    metaField && textOf(meta[metaField]);
  // Variables count last, since an app that is started from another's shell inherits them.
  const app = apps.find((app) => app === appOfClient(clientName)) ??
    apps.find(callerIdIn) ??
    apps.findLast(({ sessions: { variable } }) => variable && env(variable));
  return app && { app, callerId: callerIdIn(app) };
}
