import { defineCommand } from "../../host/cli/command.ts";
import { report } from "../../host/cli/terminal.ts";
import { PLACE_OPTIONS } from "../profile.ts";
import { withSession } from "../session.ts";
import { aboutText } from "../text/roster_text.ts";

export default defineCommand({
  usage: "<line...>",
  description: 'Says what you are good at, for teammates who choose whom to ask; "" clears it.',
  options: PLACE_OPTIONS,
  examples: ['tincan about "phone calls and bookings"'],
  run(invocation) {
    return withSession(invocation, async ({ client }) => {
      const saved = await client.setAbout(invocation.args.join(" "));
      await report(invocation.flags, saved, aboutText(saved));
    });
  },
});
