import { join, resolve } from "node:path";
import {
  CHECKSUMS_FILE,
  executableName,
  formatChecksums,
  PLATFORMS,
  VERSION_FILE,
} from "../protocol/releases.ts";
import { choiceFlag } from "../host/cli/arguments.ts";
import { defineCommand } from "../host/cli/command.ts";
import { removeIfPresent } from "../host/files.ts";
import { env } from "../host/paths.ts";
import { sha256OfFile } from "../host/sha256.ts";
import { agentsGuide } from "../client/setup/onboarding/agents_guide.ts";
import { installScript } from "../relay/dist/install_script.ts";
import { build, BUILD_OPTIONS, runTask, writeExtensionRelease } from "./build/build.ts";

await runTask(
  "dist",
  defineCommand({
    usage: "",
    description: "Builds a release: the executables, checksums.txt, VERSION and install.sh.\n" +
      "TINCAN_RELEASE_URL, if set, is stamped into them as the place to download from.",
    options: {
      ...BUILD_OPTIONS,
      target: { value: "PLATFORM", help: `build only one of ${PLATFORMS.join(", ")}` },
      out: { value: "DIR", help: "where to put it (default: dist)" },
    },
    examples: ["deno task dist --packed --target linux_amd64"],
    async run({ flags }) {
      const dir = resolve(flags.out ?? "dist");
      const target = choiceFlag(flags, "target", PLATFORMS);
      const pathOf = (platform: string): string => join(dir, executableName(platform));
      const platforms = target ? [target] : PLATFORMS;
      Deno.mkdirSync(dir, { recursive: true });
      const version = await build(new Map(platforms.map((p) => [p, pathOf(p)])), flags);

      // An executable left from an earlier build would pass for this version.
      PLATFORMS.filter((p) => !platforms.includes(p)).map(pathOf).forEach(removeIfPresent);
      const files = await Promise.all(
        platforms.map(async (p) => ({
          name: executableName(p),
          sha256: await sha256OfFile(pathOf(p)),
        })),
      );
      Deno.writeTextFileSync(join(dir, CHECKSUMS_FILE), formatChecksums(files));
      Deno.writeTextFileSync(join(dir, VERSION_FILE), `${version}\n`);
      const script = installScript({ release_url: env("TINCAN_RELEASE_URL") ?? "" });
      Deno.writeTextFileSync(join(dir, "install.sh"), script);
      Deno.writeTextFileSync(join(dir, "agents.txt"), agentsGuide());
      await writeExtensionRelease(dir);
    },
  }),
);
