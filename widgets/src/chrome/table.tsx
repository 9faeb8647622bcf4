/** A sortable table whose rows link to nodes. Only the rows on screen are in the page. */

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { clamp, classes, rounded } from "../format";
import type { Cell, Section } from "../protocol";
import { useSession } from "../session";

const ROW_HEIGHT = 24;
const ROWS_DRAWN = 60;

export type TableData = Pick<Section, "title" | "columns" | "rows" | "nodes"> & {
  /** Whether a cell's number is only a lower bound. */
  isBound?(row: number, column: number): boolean;
};

const text = (cell: Cell) => (typeof cell === "number" ? rounded(cell) : cell);

/** Whichever way a column is sorted, what is not known follows the figures, and blanks follow that. */
const rank = (cell: Cell) => (cell === "" ? 2 : Number(cell === "unknown"));

export function Table({ data: { title, columns, rows, nodes, isBound } }: { data: TableData }) {
  const { selected, select } = useSession();
  const scroller = useRef<HTMLTableElement>(null);
  const [sort, setSort] = useState<{ column: string; sign: number }>();
  const [scrolled, setScrolled] = useState(0);

  const order = useMemo(() => {
    const [all, column] = [[...rows.keys()], sort ? columns.indexOf(sort.column) : -1];
    if (!sort || column < 0) return all;
    const { compare } = new Intl.Collator("en", { numeric: true });
    return all.sort((first, second) => {
      const [a, b] = [rows[first][column], rows[second][column]];
      if (rank(a) || rank(b)) return rank(a) - rank(b);
      return (
        sort.sign *
        (typeof a === "number" && typeof b === "number" ? a - b : compare(`${a}`, `${b}`))
      );
    });
  }, [rows, sort]);

  const shapes = useMemo(() => {
    const sample = rows.filter((_, at) => at % Math.ceil(rows.length / 200) === 0);
    return columns.map((name, column) => ({
      numeric: sample.some((row) => typeof row[column] === "number"),
      letters: clamp(
        Math.max(
          0.88 * name.length + 1,
          ...sample.map((row) => text(row[column]).length + (isBound ? 2 : 0)),
        ),
        3,
        40,
      ),
    }));
  }, [rows]);

  const position = selected === null ? -1 : order.findIndex((row) => nodes[row] === selected);
  useLayoutEffect(() => {
    const box = scroller.current!;
    if (position >= 0)
      box.scrollTop = clamp(
        box.scrollTop,
        (position + 2) * ROW_HEIGHT - box.clientHeight,
        position * ROW_HEIGHT,
      );
  }, [selected]);

  function onKeyDown(event: KeyboardEvent) {
    const ahead = {
      ArrowDown: order.slice(position + 1),
      ArrowUp: order.slice(0, Math.max(position, 0)).reverse(),
    }[event.key];
    const node = ahead?.map((row) => nodes[row]).find((at) => at !== null && at !== selected);
    if (typeof node !== "number") return;
    event.preventDefault();
    select(node);
  }

  const first = clamp(
    Math.floor(scrolled / ROW_HEIGHT) - 5,
    0,
    Math.max(0, order.length - ROWS_DRAWN),
  );
  const widths = shapes.map(({ letters }) => `${8 * letters + 20}px`);
  const grid = `grid-template-columns:${widths.slice(0, -1).join(" ")} ${shapes.at(-1)?.numeric ? widths.at(-1) : `minmax(${widths.at(-1)},1fr)`}`;
  const prefix = (row: number, column: number) =>
    typeof rows[row][column] === "number" && isBound?.(row, column) ? "≥ " : "";
  const align = (column: number) => classes(shapes[column].numeric && "gi-numeric");
  return (
    <table
      ref={scroller}
      class="gi-table"
      // biome-ignore lint/a11y/noNoninteractiveElementToInteractiveRole: ARIA allows this one.
      role="grid"
      aria-label={title}
      aria-rowcount={rows.length + 1}
      tabIndex={0}
      onKeyDown={onKeyDown}
      onScroll={(event) => setScrolled(event.currentTarget.scrollTop)}
    >
      <thead>
        <tr style={grid}>
          {columns.map((column, at) => {
            const sign = sort?.column === column ? sort.sign : 0;
            return (
              <th
                class={align(at)}
                aria-sort={sign ? (sign > 0 ? "ascending" : "descending") : undefined}
              >
                <button
                  type="button"
                  onClick={() =>
                    setSort({ column, sign: sign ? -sign : shapes[at].numeric ? -1 : 1 })
                  }
                >
                  {column}
                </button>
              </th>
            );
          })}
        </tr>
      </thead>
      <tbody style={`height:${order.length * ROW_HEIGHT}px;padding-top:${first * ROW_HEIGHT}px`}>
        {order.slice(first, first + ROWS_DRAWN).map((row) => (
          <tr
            key={row}
            style={grid}
            aria-selected={selected !== null && nodes[row] === selected}
            onClick={() => nodes[row] !== null && select(nodes[row])}
          >
            {rows[row].map((cell, at) => (
              <td class={align(at)} title={prefix(row, at) + cell}>
                {prefix(row, at) + text(cell)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
