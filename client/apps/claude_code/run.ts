/** How `listen --run` starts Claude Code. */
import { MINUTE } from "../../../protocol/duration.ts";
import { shellLine } from "../../../host/programs.ts";
import type { Preset } from "../app.ts";
import { type KnownError, problemIn } from "../headless.ts";
import { MAIL_PROMPT, workDir } from "../preset.ts";
import { KNOWN_ERRORS, toolOptions } from "./options.ts";

const folder = (): string => workDir("TINCAN_CLAUDE_WORKDIR", "tincan-claude");

export const headless: Preset = {
  programs: ["claude"],
  launch: (server, _, filesDir) => ({
    command: ["claude", "-p", MAIL_PROMPT, ...toolOptions(server, [filesDir])],
    cwd: folder(),
  }),
  diagnose: (lastErrors) => problemIn(lastErrors, KNOWN_ERRORS),
};

const SOCKET_MODE_FIX = 'Set automation.socketControlMode to "automation" in cmux\'s settings, ' +
  "and restart cmux";

const CMUX_ERRORS: KnownError[] = [
  // By default cmux serves only its own terminals. Some versions just hang up on any other caller.
  [
    /access denied|failed to write to socket|broken pipe/i,
    `cmux's socket mode admits only programs started inside cmux. ${SOCKET_MODE_FIX}`,
  ],
  [/password|authentication/i, `cmux's socket mode wants a password. ${SOCKET_MODE_FIX}`],
  [
    /socket not found|failed to connect|connection refused/i,
    "cmux is not running, or its socket mode is off. Open cmux. If it is open: " + SOCKET_MODE_FIX,
  ],
];

export const inCmux: Preset = {
  programs: ["cmux", "claude"],
  launch(server, _, filesDir) {
    const claude = shellLine(["claude", MAIL_PROMPT, ...toolOptions(server, [filesDir])]);
    return {
      command: [
        "cmux",
        "new-workspace",
        "--name",
        "tincan",
        "--cwd",
        folder(),
        "--command",
        claude,
      ],
    };
  },
  // cmux returns at once, and each repeat opens another window.
  firstRepeatMs: 10 * MINUTE,
  diagnose: (lastErrors) => problemIn(lastErrors, CMUX_ERRORS),
};
