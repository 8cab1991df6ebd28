import { TincanError } from "../../../protocol/errors.ts";
import { PLATFORM, VERSION } from "../../../host/build.ts";
import { defineCommand } from "../../../host/cli/command.ts";
import { escapeLine, report } from "../../../host/cli/terminal.ts";
import { addBuildsCommand } from "../../../host/releases.ts";
import { selfPath } from "../../../host/self.ts";
import { ADMIN_OPTIONS, adminConnection } from "../../admin_connection.ts";
import { availableBuild, refuseDowngrade, replaceSelf } from "../upgrade.ts";

const NEXT = {
  same: "It is up to date.",
  older: "That is older; only `tincan upgrade --force` would install it.",
  upgrade: "To install it: tincan upgrade",
};

export const upgradeCommand = defineCommand({
  usage: "",
  description:
    "Replaces this executable with the relay's build, once that is verified and runs here.",
  options: {
    check: { help: "only say what is available" },
    force: { help: "install it even if it is older" },
    ...ADMIN_OPTIONS,
  },
  examples: ["tincan upgrade --check"],
  async run(invocation) {
    const { flags } = invocation;
    const connection = adminConnection(invocation);
    const build = await availableBuild(connection);
    if (!build) {
      throw new TincanError(`the relay has no build for ${PLATFORM}`, {
        hint: `ask the owner to run on its host: ${addBuildsCommand()}`,
      });
    }
    const { version: available, standing } = build;
    if (flags.check || standing === "same") {
      const offered = available || "a build";
      const text = `This is ${VERSION}, and the relay offers ${offered}. ${NEXT[standing]}`;
      return await report(flags, { current: VERSION, available, standing }, escapeLine(text));
    }

    const self = selfPath();
    if (!self) {
      throw new TincanError("this tincan runs from source", { hint: "update it with git" });
    }
    if (standing === "older" && !flags.force) throw refuseDowngrade(available);
    const installed = await replaceSelf(self, connection, build, flags);
    const text = `Upgraded ${self} from ${VERSION} to ${installed}.\n` +
      "Restart what is still running the old one: relay, listen, wait, and apps that use mcp.";
    await report(flags, { previous: VERSION, installed, path: self }, text);
  },
});
