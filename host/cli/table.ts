/** Rows as aligned columns, two spaces apart. */
export function table(rows: string[][], indent = ""): string {
  const widths: number[] = [];
  for (const row of rows) {
    row.forEach((cell, column) => widths[column] = Math.max(widths[column] ?? 0, cell.length));
  }
  const align = (cell: string, column: number): string => cell.padEnd(widths[column]!);
  return rows.map((row) => indent + row.map(align).join("  ").trimEnd()).join("\n");
}
