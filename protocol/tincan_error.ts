export interface ErrorDetails extends ErrorOptions {
  /** What to do next. */
  hint?: string;
  /** Stable, for programs to branch on. */
  code?: string;
  /** Set when the error is, or will become, a relay's HTTP answer. */
  status?: number;
  retryAfterSeconds?: number;
  /** The request that the error is about. */
  id?: string;
}

/** Every failure that tincan expects and can explain. Any other exception is a bug. */
export class TincanError extends Error {
  override readonly name = "TincanError";
  readonly details: ErrorDetails;

  constructor(message: string, details: ErrorDetails = {}) {
    super(message, details);
    this.details = details;
  }
}

/** What happened and what to do next, as one sentence for a reader. */
export function explain(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const hint = error instanceof TincanError ? error.details.hint : undefined;
  return hint ? `${error.message}; ${hint}` : error.message;
}

export function hasCode(error: unknown, code: string): error is TincanError {
  return error instanceof TincanError && error.details.code === code;
}

export function hasStatus(error: unknown, status: number): error is TincanError {
  return error instanceof TincanError && error.details.status === status;
}

/** The reason inside a failed `fetch`, whose own message is only "fetch failed". */
export function networkCause(error: unknown): string {
  const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
  // The text before the last colon repeats the URL, which can hold a secret.
  return explain(cause).split(": ").at(-1)!.replace(/ \(os error \d+\)$/, "");
}
