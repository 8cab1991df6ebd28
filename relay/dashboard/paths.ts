export const DASHBOARD_PATH = "/ui";

/** Sent by the page's script. Another site cannot add a header without a preflight, which fails. */
export const PAGE_HEADER = "X-Tincan-Page";

export function isDashboardPath(path: string): boolean {
  return path === DASHBOARD_PATH || path.startsWith(`${DASHBOARD_PATH}/`);
}
