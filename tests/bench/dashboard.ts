import { startTeam } from "../support/team.ts";
import { multiply } from "./multiply.ts";

const LOADS = 300;

async function teamWith(total) {
  const team = await startTeam();
  const { id } = await team.ada.ask("bo", "What is the state of the nightly build?");
  await team.bo.reply(id, "Green.");
  await team.ada.statusOf(id);
  await team.ada.post("/v1/replies/ack", { ids: [id] });
  await team.restart(() => multiply(team.dir, total, team.clock.now()));
  const { text } = await team.admin.get("/ui");
  if (!text.includes(`${total} requests;`)) throw new Error("the page does not count them all");
  return team;
}

let teams;

export const firstPage = {
  name: "Dashboard's first page, a million stored requests against a thousand",
  unit: "times as long",
  target: 2,
  async measure() {
    if (!teams) {
      teams = [await teamWith(1000), await teamWith(1_000_000)];
      addEventListener("unload", () => {
        for (const { dir } of teams) Deno.removeSync(dir, { recursive: true });
      });
    }
    // In turns, so that the machine's other work falls on both alike.
    const times = [[], []];
    for (let load = 0; load < 2 * LOADS; load++) {
      const began = performance.now();
      await teams[load % 2].admin.get("/ui");
      times[load % 2].push(performance.now() - began);
    }
    const [few, many] = times.map((all) => all.sort((a, b) => a - b)[LOADS >> 1]);
    console.error(`first page: ${few.toFixed(2)} ms and ${many.toFixed(2)} ms`);
    return many / few;
  },
};
