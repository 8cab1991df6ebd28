import { defineCommand } from "../../host/cli/command.ts";
import { report } from "../../host/cli/terminal.ts";
import { VERSION } from "../../host/build.ts";

export default defineCommand({
  usage: "",
  description: "Prints this build's version.",
  options: {},
  examples: ["tincan version"],
  run: ({ flags }) => report(flags, { version: VERSION }, `tincan ${VERSION}`),
});
