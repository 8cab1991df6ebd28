/** Readers for JSON that someone else wrote, where any field may be missing or of another type. */

export type Fields = Record<string, unknown>;

export function fieldsOf(value: unknown): Fields {
  return typeof value === "object" && value !== null ? value as Fields : {};
}

export function listOf(value: unknown): Fields[] {
  return Array.isArray(value) ? value.map(fieldsOf) : [];
}

export function textOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}

export function numberOf(value: unknown): number | undefined {
  return typeof value === "number" ? value : undefined;
}

/** Unix milliseconds from an ISO date or from Unix seconds. */
export function timeOf(value: unknown): number | undefined {
  const time = new Date(typeof value === "number" ? value * 1000 : textOf(value)).getTime();
  return time || undefined;
}
