/** The start of a text, with an ellipsis if there is more. It never splits a surrogate pair. */
export function excerpt(text: string, length: number): string {
  if (text.length <= length) return text;
  return `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "").trimEnd()}…`;
}

export function oneLine(text: string, length: number): string {
  return excerpt(excerpt(text, 4 * length).replace(/\s+/g, " ").trim(), length);
}
