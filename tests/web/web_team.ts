import { SITES } from "../../extension/sites.ts";
import { WebResponder } from "../../web/web_responder.ts";
import { browserWith, replyTo, startService } from "../history/support/in_process.ts";
import { startTeam } from "../support/team.ts";

export const conversationOf = ({ body }) => body.match(/(?:^|\n)conversation: (\S+)$/)?.[1];

/** A web agent on a fake clock. Only the tab is not real: `onClick` says what a click does. */
export async function webTeam(name = "chatgpt", options = {}) {
  const { agent } = SITES.find((site) => site.name === name);
  const team = await startTeam(["ada", "bo", agent], options);
  const openTabs = new Map();
  let lastTab = 0;
  const { api, bridge, site } = browserWith(name, team.clock, {
    fill(_, text, id) {
      openTabs.set(++lastTab, (turn) => api.say(text, { id, ...turn }));
      return { tab: lastTab };
    },
    click: async (tab) => ({ tab, conversation: await team.onClick(openTabs.get(tab)) }),
    close: (tab) => openTabs.delete(tab),
  });
  const parts = { site, bridge, clock: team.clock, warn() {} };
  return Object.assign(team, {
    api,
    site,
    openTabs,
    onClick: (send) => send(),
    serve: () => startService(team, agent, (files) => new WebResponder({ ...parts, files })),
    replyTo: (request, asker = team.ada) => replyTo(team, asker, request, 1000),
    answer: async (text, asker = team.ada, more = {}) =>
      team.replyTo(await asker.ask(agent, text, more), asker),
  });
}
