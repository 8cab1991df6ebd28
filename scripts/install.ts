import { join } from "node:path";
import { IS_WINDOWS, PLATFORM } from "../host/build.ts";
import { defineCommand } from "../host/cli/command.ts";
import { env, expandPath } from "../host/paths.ts";
import { pathDirs, shellWord } from "../host/programs.ts";
import { build, BUILD_OPTIONS, runTask } from "./build/build.ts";

await runTask(
  "install",
  defineCommand({
    usage: "",
    description: "Builds tincan for this machine, into ~/.local/bin or TINCAN_INSTALL_DIR.",
    options: BUILD_OPTIONS,
    examples: ["deno task install"],
    async run({ flags }) {
      const dir = expandPath(env("TINCAN_INSTALL_DIR") ?? "~/.local/bin");
      Deno.mkdirSync(dir, { recursive: true });
      await build(new Map([[PLATFORM, join(dir, IS_WINDOWS ? "tincan.exe" : "tincan")]]), flags);
      if (pathDirs().includes(dir)) return;
      console.log(`${dir} is not on your PATH. Add it with: export PATH=${shellWord(dir)}:"$PATH"`);
    },
  }),
);
