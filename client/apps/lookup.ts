/** Finding apps in the registry. Code outside an app's folder asks here, and never names an app. */
import { normalizeName } from "../../protocol/names.ts";
import { choiceFlag } from "../../host/cli/arguments.ts";
import { checkInstalled } from "../../host/programs.ts";
import type { App, Preset } from "./app.ts";
import * as registry from "./registry.ts";
import type { RunSupport } from "./run_support.ts";

type Registered = (typeof registry)[keyof typeof registry];

/** An app that has this optional member. Its `id` is narrowed to the ids of those apps. */
export type AppWith<Member extends keyof App> = App & Required<Pick<App, Member>> & {
  id: Extract<Registered, Record<Member, unknown>>["id"];
};

/** In alphabetical order. */
export const APPS: readonly App[] = Object.values(registry);

export function appsWith<Member extends keyof App>(member: Member): AppWith<Member>[] {
  return APPS.filter((app): app is AppWith<Member> => app[member] !== undefined);
}

/** Throws unless an app has that id or alias. */
export function appNamed(typed: string): App {
  const aliased = APPS.find(({ aliases }) => aliases?.includes(typed.trim().toLowerCase()));
  const id = aliased?.id ?? choiceFlag({ app: typed }, "app", APPS.map(({ id }) => id), "app");
  return APPS.find((app) => app.id === id)!;
}

/** The app that gives this name to an MCP server, if it is one that tincan knows. */
export function appOfClient(clientName: string | undefined): App | undefined {
  return APPS.find((app) => app.clientName?.test(clientName ?? ""));
}

/** The name that an app's sessions go by at home. */
export const homeNameOf = (app: Pick<App, "id" | "homeName">): string => app.homeName ?? app.id;

/** The apps that have live sessions, for a sentence: "Claude Code, Codex or opencode". */
export function sessionApps(conjunction: "and" | "or"): string {
  const labels = appsWith("sessions").map(({ label }) => label);
  return `${labels.slice(0, -1).join(", ")} ${conjunction} ${labels.at(-1)}`;
}

/** Any agent that speaks ACP. It is no app of the registry's, since it has nothing to set up. */
const ANY_ACP_AGENT = "acp";

/** What `workspace add --app` takes. */
export const RUNNABLE_APPS = [...appsWith("run").map(({ id }) => id), ANY_ACP_AGENT];

/** Throws unless tincan can run an app of that id or alias. */
export function runnableApp(typed: string): Pick<App, "id" | "homeName" | "variables" | "run"> {
  if (normalizeName(typed) === ANY_ACP_AGENT) {
    return { id: ANY_ACP_AGENT, run: async () => (await import("./acp/run.ts")).anyAcpAgent };
  }
  const aliased = APPS.find(({ aliases }) => aliases?.includes(normalizeName(typed)));
  return appNamed(choiceFlag({ app: aliased?.id ?? typed }, "app", RUNNABLE_APPS)!);
}

export function runSupportOf(app: string): Promise<RunSupport> {
  return runnableApp(app).run!();
}

const PRESETS = new Map(APPS.flatMap(({ presets = {} }) => Object.entries(presets)));

/** What `listen --run` takes. An app with no preset runs as it would in a workspace. */
export const PRESET_NAMES = [
  ...PRESETS.keys(),
  ...appsWith("run").filter(({ presets }) => !presets).map(({ id }) => id),
  ANY_ACP_AGENT,
];

/** Undefined if that is an app with no preset. Throws if it is unknown, or its program is missing. */
export async function loadPreset(typed: string): Promise<Preset | undefined> {
  const name = choiceFlag({ run: typed }, "run", PRESET_NAMES)!;
  const preset = await PRESETS.get(name)?.();
  for (const program of preset?.programs ?? []) checkInstalled(program);
  return preset;
}
