import { formatSize } from "../../protocol/bytes.ts";
import type { Download, MailboxClient } from "../../protocol/client.ts";
import { TincanError } from "../../protocol/errors.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { progressBar, report, writeStdout } from "../../host/cli/terminal.ts";
import { ifPresent, writePrivateFile } from "../../host/files.ts";
import { expandPath } from "../../host/paths.ts";
import { ADMIN_OPTIONS, viewsOrViewer } from "../admin_connection.ts";
import { attachmentsDir, chosenAgent } from "../config.ts";
import { openAgent } from "../open_agent.ts";
import { saveAttachment } from "../operations/attachments.ts";
import { inEach, viewsOf } from "../operations/views.ts";
import { loadProfile, namedRelay, PLACE_OPTIONS } from "../profile.ts";

export const attachmentGetCommand = defineCommand({
  usage: "<id>",
  description: "Downloads an attachment, verifies it, and saves it privately under its id.",
  options: {
    output: { short: "o", value: "PATH", help: "a file or folder to save it in; - for stdout" },
    ...ADMIN_OPTIONS,
    ...PLACE_OPTIONS,
  },
  examples: ["tincan attachment get 9b1e44d07a3c5f2e8d60 -o chart.png"],
  async run(invocation) {
    const { args: [id], flags } = invocation;
    if (flags.output === "-" && Deno.stdout.isTerminal()) {
      throw new TincanError("a file's bytes could drive this terminal", {
        hint: "pipe the output somewhere, or give -o a path",
      });
    }
    // At home any name will do, so there may be no profile to load.
    const isAgent = (flags.here && chosenAgent(flags)) ||
      (!flags.socket && (loadProfile(flags).config.relay ?? namedRelay(flags)));
    const context = isAgent ? await openAgent(invocation) : undefined;
    const views = context ? await viewsOf(context) : viewsOrViewer(invocation);
    const { path: configPath, agent = "owner" } = context?.profile ?? loadProfile(flags);
    const file = (await inEach(views, (client) => download(client, id!), 1))[0]!;
    if (flags.output === "-") return await writeStdout(file.bytes);
    const path = flags.output
      ? saveAt(file, expandPath(flags.output))
      : saveAttachment(file, attachmentsDir(configPath, agent));
    const { mime, bytes: { length: size } } = file;
    await report(flags, { id, mime, size, path }, `Saved ${mime}, ${formatSize(size)}: ${path}`);
  },
});

async function download(client: MailboxClient, id: string): Promise<Download> {
  using progress = progressBar();
  return await client.download(id, { progress });
}

function saveAt(file: Download, path: string): string {
  const existing = ifPresent(() => Deno.statSync(path));
  if (existing?.isDirectory) return saveAttachment(file, path);
  // Renaming over a device or a pipe, such as /dev/null, would replace it.
  if (existing && !existing.isFile) Deno.writeFileSync(path, file.bytes);
  else writePrivateFile(existing ? Deno.realPathSync(path) : path, file.bytes);
  return path;
}
