import { joinAddress, normalizeName } from "../../protocol/names.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { takeBackgroundLock } from "../../host/background_process.ts";
import { stderrLog } from "../../host/log.ts";
import { stopSignal } from "../../host/signals.ts";
import { mainConfigPath } from "../../client/config.ts";
import { runnerLockPath, workspaceAtHome } from "../../client/home/runner.ts";
import { homeMailboxDir } from "../../client/home/sessions.ts";
import { memberOf } from "../../client/home/workspaces.ts";
import { openAgent, openAtHome, type ProfileContext } from "../../client/open_agent.ts";
import { Dispatcher, removed } from "../runs/dispatcher.ts";
import { settleOrphans } from "../runs/owned_run.ts";

export const workspaceServeCommand = defineCommand({
  usage: "<agent>",
  description: "Starts runs for the asks that wait at home, and exits when they are done.\n" +
    "tincan starts this by itself.",
  options: {},
  examples: ["tincan workspace serve codex"],
  async run({ args: [typed], flags, openRoom }) {
    const agent = normalizeName(typed!);
    const signal = stopSignal();
    {
      using lock = await takeBackgroundLock(runnerLockPath(agent));
      if (!lock) return;
      const context = await openAtHome(openRoom, { agent });
      await settleOrphans(
        context,
        (session, workspace) => openAtHome(openRoom, { agent, workspace, session }),
        signal,
      );
      await new Dispatcher({
        context,
        async openAs(member) {
          const { several } = await openAgent({ flags, openRoom, member });
          return await several!.all.open("home") as ProfileContext;
        },
        teamVariables: (workspace) => ({
          TINCAN_CONFIG: memberOf(workspace)?.config ?? mainConfigPath(),
        }),
        route: ({ workspace, for_run }) =>
          (workspace ? workspaceAtHome(agent, workspace) : undefined) ??
            (for_run && removed(joinAddress(agent, workspace))),
        log: stderrLog(flags),
        signal,
        untilIdle: true,
      }).serve();
    }
    // An ask that came just now found the lock taken. Any use of home starts a runner for it.
    if (!signal.aborted) await (await openRoom(homeMailboxDir())).roster();
  },
});
