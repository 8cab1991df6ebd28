import { commaList } from "../../host/cli/arguments.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { escapeText } from "../../host/cli/terminal.ts";
import { type Log, stderrLog } from "../../host/log.ts";
import { join } from "../../host/pathname.ts";
import { AGENT_SOCKET, env, expandPath } from "../../host/paths.ts";
import { shellWord } from "../../host/programs.ts";
import { stopSignal } from "../../host/signals.ts";
import { LocalApi } from "../../host/tailscale/local_api.ts";
import { LOCAL_CALLER } from "../caller.ts";
import { ownNodeListener } from "../own_node/own_node_listener.ts";
import { hostListener } from "../serve/host_listener.ts";
import { type Listener, socketListener } from "../serve/listener.ts";
import { serveRelay } from "../serve/serve_relay.ts";
import { NODE_DIR } from "../serve/state_dir.ts";
import { bareName } from "../serve/tailnet.ts";
import {
  RELAY_OPTIONS,
  type RelayFlags,
  type RelaySettings,
  relaySettings,
  stateDirOf,
  UNUSED_KEY,
} from "./relay_flags.ts";
import { refuseOnWindows } from "../../host/unix_only.ts";

export const relayCommand = defineCommand({
  usage: "",
  description:
    "Runs the relay that queues the team's requests and replies, until it is stopped.\n" +
    "It listens on this machine's tailnet address and asks Tailscale who each caller is.",
  options: RELAY_OPTIONS,
  examples: ["tincan relay --admin my-laptop", "tincan relay --local"],
  async run({ flags }) {
    refuseOnWindows("the relay");
    const dir = stateDirOf(flags);
    const settings = relaySettings(flags);
    const log = stderrLog(flags);
    const advise = (text: string): void =>
      flags.json ? log("advice", { text }) : console.log("%s", escapeText(text));
    if (flags["admin-login"].length > 0 && flags.admin.length === 0) {
      log("warning", { problem: "--admin-login admits nobody unless --admin lists machines" });
    }
    if (env("TS_AUTHKEY") && !flags["own-node"]) log("warning", { problem: UNUSED_KEY });

    const listener = listenerFor(dir, flags, { ...settings, log, advise });
    await serveRelay(dir, {
      listener,
      gateway: settings.ownGateway ??
        (flags["chatgpt-gateway"] ? { funnel: listener.tailscale! } : undefined),
      autoRebind: !flags["no-auto-rebind"],
      policy: settings.policy,
      dist: flags.dist && expandPath(flags.dist),
      log,
      signal: stopSignal(),
      onReady({ urls, adminSocket }) {
        const where = flags["state-dir"] ? ` --socket ${shellWord(adminSocket)}` : "";
        advise(
          `The relay is ready at ${urls.at(-1)}\nAdd an agent with: tincan invite <name>${where}`,
        );
      },
    });
  },
});

function listenerFor(
  dir: string,
  flags: RelayFlags,
  settings: RelaySettings & { log: Log; advise(text: string): void },
): Listener {
  if (flags.local) return socketListener(join(dir, AGENT_SOCKET), LOCAL_CALLER, settings.log);
  const admins = {
    machines: commaList(flags.admin).map(bareName),
    logins: commaList(flags["admin-login"]).map((login) => login.toLowerCase()),
  };
  if (!flags["own-node"]) {
    const tailscale = LocalApi.at(flags["tailscale-socket"] ?? env("TINCAN_TAILSCALE_SOCKET"));
    return hostListener(tailscale, { ...settings, admins });
  }
  return ownNodeListener(join(dir, NODE_DIR), {
    ...settings,
    admins,
    hostname: flags.hostname ?? "tincan-relay",
    loginServer: flags["login-server"],
    acceptExposure: flags["accept-exposure"],
  });
}
