/** The lines of a multiplexed connection, which carries an agent's mail calls in one endless HTTP call. */
import { KIB } from "./limits.ts";
import type { OpenClaim } from "./wire.ts";

export const MULTIPLEX_PATH = "/v1/multiplex";

/** A larger call is made on its own, so that it delays no others. */
export const MAX_CALL_LINE = 64 * KIB;
export const MAX_MULTIPLEXED_CALLS = 32;

/** The relay's first line. */
export interface Greeting {
  /** Those that it serves here, as `routeOf` names them. */
  routes: string[];
}

export interface CallLine {
  /** The caller's own number for it, which no other call in progress may have. */
  call: number;
  method: string;
  path: string;
  query?: Record<string, string | number | undefined>;
  headers?: Record<string, string>;
  body?: unknown;
}

/** Ends a call's long poll, as hanging up would. The call is still answered. */
export interface CancelLine {
  cancel: number;
}

export interface AnswerLine {
  call: number;
  status: number;
  /** What the HTTP body would have been. */
  answer?: unknown;
  /** These three stand for the headers of an HTTP answer. */
  held?: OpenClaim[];
  renamed?: string;
  retry_after?: number;
  /** Another line will answer the long poll that follows this write. */
  more?: true;
}

/** Splits `POST /v1/requests/1a2b/claim` into `POST /v1/requests/:id/claim` and that id. */
export function routeOf(method: string, path: string): { route: string; id: string } {
  const [, id = "", rest] = path.match(/^\/v1\/requests\/([^/]+)(.*)/) ?? [];
  return { route: `${method} ${id ? `/v1/requests/:id${rest}` : path}`, id };
}
