/** Rows as aligned columns, two spaces apart. A column that is empty throughout is left out. */
export function table(rows: string[][], indent = ""): string {
  const widths: number[] = [];
  for (const row of rows) {
    row.forEach((cell, column) => widths[column] = Math.max(widths[column] ?? 0, cell.length));
  }
  const align = (cell: string, column: number): string[] =>
    widths[column] ? [cell.padEnd(widths[column])] : [];
  return rows.map((row) => indent + row.flatMap(align).join("  ").trimEnd()).join("\n");
}
