import { join, resolve } from "node:path";
import {
  CHECKSUMS_FILE,
  executableName,
  formatChecksums,
  PACKED_PLATFORMS,
  PLATFORMS,
  VERSION_FILE,
} from "../protocol/releases.ts";
import { choiceFlag } from "../host/cli/arguments.ts";
import { defineCommand } from "../host/cli/command.ts";
import { removeIfPresent } from "../host/files.ts";
import { env } from "../host/paths.ts";
import { sha256OfFile } from "../host/sha256.ts";
import { agentsGuide } from "../client/setup/onboarding/agents_guide.ts";
import { installScript, windowsInstallScript } from "../relay/dist/install_script.ts";
import { build, BUILD_OPTIONS, runTask, writeExtensionRelease } from "./build/build.ts";

await runTask(
  "dist",
  defineCommand({
    usage: "",
    description: "Builds a release: the executables, checksums.txt, VERSION and installers.\n" +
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
      const platforms = target ? [target] : flags.packed ? PACKED_PLATFORMS : PLATFORMS;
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
      const source = { release_url: env("TINCAN_RELEASE_URL") ?? "" };
      Deno.writeTextFileSync(join(dir, "install.sh"), installScript(source));
      Deno.writeTextFileSync(join(dir, "install.ps1"), windowsInstallScript(source));
      Deno.writeTextFileSync(join(dir, "agents.txt"), agentsGuide());
      await writeExtensionRelease(dir);
    },
  }),
);
