/** The doctor's checks of this machine's workspaces. */
import { explain, isExpected } from "../protocol/errors.ts";
import { shortPath } from "../host/paths.ts";
import { savedCredentials } from "../client/home/run_files.ts";
import {
  addressOfWorkspace,
  failingOf,
  type Workspace,
  workspaces,
} from "../client/home/workspaces.ts";
import { type Check, FAILING_RUNS_FIX } from "../client/setup/doctor/check.ts";
import { checkRunnable } from "./runs/runnable.ts";

export async function workspaceChecks(): Promise<Check[]> {
  // A home that cannot be read has its own check.
  const added = await Promise.try(workspaces).catch((error) =>
    isExpected(error) ? [] : Promise.reject(error)
  );
  return await Promise.all(added.map(check));
}

async function check(workspace: Workspace): Promise<Check> {
  const name = `workspace ${addressOfWorkspace(workspace)}`;
  const { dir, access } = workspace;
  try {
    savedCredentials();
    await checkRunnable(workspace);
  } catch (error) {
    if (!isExpected(error)) throw error;
    const fix = "# Correct that, or run `tincan workspace add` again.";
    return { name, status: "fail", detail: explain(error), fix };
  }
  const failing = failingOf(workspace);
  if (!failing) return { name, status: "ok", detail: `${shortPath(dir)}, with ${access} access` };
  return {
    name,
    status: "fail",
    detail: `its runs are failing: ${failing.reason}`,
    fix: FAILING_RUNS_FIX,
  };
}
