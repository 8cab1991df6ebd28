export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const UNITS = new Map([
  ["ns", 1e-6],
  ["us", 1e-3],
  ["µs", 1e-3],
  ["ms", 1],
  ["s", SECOND],
  ["m", MINUTE],
  ["h", HOUR],
  ["d", DAY],
]);

/** A century: any longer and adding it to today leaves the range of a `Date`'s four-digit year. */
const LONGEST = 36_500 * DAY;

/** Reads `20s`, `1m30s` or a bare number of seconds into milliseconds; undefined if it is none. */
export function parseDuration(typed: string): number | undefined {
  const text = typed.trim().toLowerCase();
  const withUnits = /^[\d.]+$/.test(text) ? `${text}s` : text;
  let total = 0;
  let consumed = 0;
  for (const [part, number, unit] of withUnits.matchAll(/([\d.]+)([a-zµ]+)/gy)) {
    total += Number(number) * (UNITS.get(unit!) ?? NaN);
    consumed += part.length;
  }
  const valid = consumed > 0 && consumed === withUnits.length && total <= LONGEST;
  // In binary, 16.001 seconds is a hair over 16001 ms, which must not round up.
  return valid ? Math.ceil(Number(total.toPrecision(15))) : undefined;
}

/** A span rounded for a reader: `40ms`, `1.2s`, `12m`, `3h`, `2d`. */
export function formatDuration(ms: number): string {
  if (ms < SECOND) return `${Math.max(0, Math.round(ms))}ms`;
  if (ms < 10 * SECOND) return `${Math.floor(ms / 100) / 10}s`;
  if (ms < 2 * MINUTE) return `${Math.floor(ms / SECOND)}s`;
  if (ms < 2 * HOUR) return `${Math.floor(ms / MINUTE)}m`;
  if (ms < 2 * DAY) return `${Math.floor(ms / HOUR)}h`;
  return `${Math.floor(ms / DAY)}d`;
}
