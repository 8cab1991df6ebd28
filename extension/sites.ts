import type { Site } from "./site.ts";
import { chatgpt } from "./sites/chatgpt.ts";
import { claudeAi } from "./sites/claude_ai.ts";

export const SITES: Site[] = [chatgpt, claudeAi];
