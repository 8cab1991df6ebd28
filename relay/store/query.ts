import type { SQLInputValue, StatementSync } from "node:sqlite";

type Row = Record<string, unknown>;

/**
 * A statement that gives rows. They are built here, since node:sqlite's own objects take twice as
 * long to make and are slow to read. Write `LIMIT +?` in it: with a bare `LIMIT ?`, SQLite compiles
 * the statement again on every use.
 */
export class Query {
  readonly #names: string[];
  readonly #blank: Row;

  constructor(private readonly statement: StatementSync) {
    // Deno has this method, but its types lack it.
    (statement as StatementSync & { setReturnArrays(on: boolean): void }).setReturnArrays(true);
    this.#names = statement.columns().map(({ name }) => name);
    this.#blank = Object.fromEntries(this.#names.map((name) => [name, null]));
  }

  get(values: SQLInputValue[]): Row | undefined {
    const cells = this.statement.get(...values);
    return cells && this.#rowOf(cells);
  }

  all(values: SQLInputValue[]): Row[] {
    return this.statement.all(...values).map((cells) => this.#rowOf(cells));
  }

  #rowOf(cells: Record<number, unknown>): Row {
    const row = { ...this.#blank };
    for (let at = 0; at < this.#names.length; at++) {
      if (cells[at] !== null) row[this.#names[at]!] = cells[at];
    }
    return row;
  }
}
