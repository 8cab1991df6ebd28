import { addBuildsCommand, releaseUrl } from "../../../host/releases.ts";
import { APPS } from "../../apps/lookup.ts";
import GUIDE from "./agents.txt" with { type: "text" };

/** The whole set-up, written for an agent to follow. A release's copy knows no relay. */
export function agentsGuide(relay?: string): string {
  const releases = releaseUrl()?.replace(/\/$/, "");
  const folder = releases?.endsWith("/releases") ? `${releases}/latest/download` : releases;
  const values: Record<string, string> = {
    team: relay
      ? `This team's relay is\n${relay}`
      : "Below, <relay> is the\nrelay's URL, which an invite gives.",
    relay: relay ?? "<relay>",
    install: folder
      ? `curl -fsSL ${folder}/install.sh | sh`
      : "npx -y deno@2.9.6 task install   # in a checkout of tincan; ask your owner for one",
    addBuilds: addBuildsCommand(),
    apps: APPS.map(({ id }) => id).join(", "),
  };
  return GUIDE.replace(/\{\{(\w+)\}\}/g, (_, name) => values[name]!);
}
