import * as z from "zod";
import { buildKit, SECTIONS } from "../../client/setup/onboarding/kit.ts";
import { weigh } from "../../client/text/fit.ts";
import { defineTool } from "../tool.ts";

export const onboardTool = defineTool({
  name: "onboard",
  description: "Get the team's set-up kit: operator prompt, standing instructions and recipes.",
  input: z.strictObject({
    section: z.enum(SECTIONS).optional(),
    operator: z.string().optional().describe("The agent that runs the operator prompt"),
    owner: z.string().max(100).optional().describe("The owner's name"),
    kinds: z.record(z.string(), z.string()).optional().describe("Kinds by agent name"),
  }),
  annotations: { title: "Get the set-up kit", readOnlyHint: true, openWorldHint: false },
  async run(options, { context: { client, agent }, limit, answer }) {
    const kit = buildKit(client.address, (await client.roster()).agents, options);
    const own = kit.agents.filter(({ name }) => name === agent);
    const forRecipes = 'recipes: ask for section "recipes"';
    const forOthers = "other agents' blocks: run `tincan onboard` in a shell";
    const fullestFirst = [
      kit,
      ...kit.recipes.length > 0 ? [{ ...kit, recipes: [], left_out: [forRecipes] }] : [],
      { ...kit, agents: own, recipes: [], left_out: [forRecipes, forOthers] },
    ].map((version) => JSON.stringify(version));
    await answer(fullestFirst.find((text) => weigh(text) <= limit) ?? fullestFirst.at(-1)!);
  },
});
