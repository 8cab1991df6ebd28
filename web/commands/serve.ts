import { TincanError } from "../../protocol/errors.ts";
import { systemClock as clock } from "../../host/async.ts";
import { choiceFlag } from "../../host/cli/arguments.ts";
import { defineCommand, type Options } from "../../host/cli/command.ts";
import { warn } from "../../host/cli/terminal.ts";
import { runService, SERVE_OPTIONS } from "../../client/service/service_command.ts";
import { Bridge } from "../browser/bridge.ts";
import { WebResponder } from "../web_responder.ts";
import type { Site } from "../../extension/site.ts";
import { SITES } from "../../extension/sites.ts";
import { refuseOnWindows } from "../../host/unix_only.ts";

const NAMES = SITES.map(({ name }) => name);

export const SITE_OPTION = {
  site: { value: "SITE", help: NAMES.join(" or ") },
} as const satisfies Options;

export function chosenSite(flags: { site: string | undefined }): Site {
  const chosen = choiceFlag(flags, "site", NAMES);
  const site = SITES.find(({ name }) => name === chosen);
  if (site) return site;
  throw new TincanError("missing --site", { hint: `give ${NAMES.join(" or ")}` });
}

export const webServeCommand = defineCommand({
  usage: "",
  description:
    "Runs a web agent, which puts teammates' requests to a site as you, in your browser.",
  options: { ...SITE_OPTION, ...SERVE_OPTIONS },
  examples: ["tincan web serve --site chatgpt"],
  async run(invocation) {
    refuseOnWindows("the browser bridge");
    const site = chosenSite(invocation.flags);
    const parts = { site, bridge: new Bridge(), clock, warn };
    await runService(site.agent, invocation, (files) => new WebResponder({ ...parts, files }));
  },
});
