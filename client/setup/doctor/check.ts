import { shellVariables } from "../../../host/programs.ts";
import { selfAsTyped } from "../../../host/self.ts";
import { defaultConfigPath } from "../../config.ts";

export interface Check {
  name: string;
  status: "ok" | "warn" | "fail";
  detail: string;
  /** A shell command, or a step for a person written as a shell comment. Safe to paste either way. */
  fix?: string;
}

/** How to start a pasted command so that it runs this program, as the agent of that config. */
export function tincanAs(configPath: string): string {
  const config = configPath === defaultConfigPath()
    ? ""
    : shellVariables({ TINCAN_CONFIG: configPath });
  return config + selfAsTyped();
}

export const FAILING_RUNS_FIX =
  "# Correct that, then ask again. `tincan log NAME` shows each run's output. " +
  "Runs get API keys from credentials.env in ~/.tincan, one NAME=value a line.";
