/** A diff's changes: one row for each node, as tall as what changed in it. */

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { count } from "../format";
import { Link } from "../panel/parts";
import type { NodeChange } from "../protocol";
import { useSession } from "../session";

const ROWS_AT_ONCE = 200;
type Order = (a: NodeChange, b: NodeChange) => number;
/** The changes come in the nodes' order. */
const COLUMNS: Record<string, Order | undefined> = {
  change: (a, b) => a.kind.localeCompare(b.kind),
  node: undefined,
  what: (a, b) => `${a.details}`.localeCompare(`${b.details}`),
  MACs: (a, b) => Math.abs(b.macs ?? 0) - Math.abs(a.macs ?? 0),
};

export function Changes({ changes }: { changes: NodeChange[] }) {
  const { selected, select } = useSession();
  const table = useRef<HTMLTableElement>(null);
  const [sort, setSort] = useState({ column: "node", reversed: false });
  const [wanted, setWanted] = useState(ROWS_AT_ONCE);
  const rows = useMemo(() => {
    const order = COLUMNS[sort.column];
    const sorted = order ? changes.toSorted(order) : changes;
    return sort.reversed ? sorted.toReversed() : sorted;
  }, [changes, sort]);
  const position = selected === null ? -1 : rows.findIndex(({ node }) => node === selected);
  const shown = Math.max(wanted, position + 1);

  // Not scrollIntoView, which would move the page too.
  useLayoutEffect(() => {
    const row = table.current!.querySelector('[aria-selected="true"]')?.getBoundingClientRect();
    const scroller = table.current!.closest(".gi-analysis > div")!;
    const box = scroller.getBoundingClientRect();
    if (row && (row.top < box.top || row.bottom > box.bottom))
      scroller.scrollTop += row.top - box.top - table.current!.tHead!.offsetHeight;
  }, [selected]);

  function onKeyDown(event: KeyboardEvent) {
    const ahead = {
      ArrowDown: rows.slice(position + 1),
      ArrowUp: rows.slice(0, Math.max(position, 0)).reverse(),
    }[event.key];
    if (!ahead) return;
    event.preventDefault();
    const next = ahead.find(({ node }) => node !== null);
    if (next) select(next.node);
  }

  return (
    <>
      <table
        ref={table}
        class="gi-changes"
        // biome-ignore lint/a11y/noNoninteractiveElementToInteractiveRole: ARIA allows this one.
        role="grid"
        aria-label="Changes"
        tabIndex={0}
        onKeyDown={onKeyDown}
      >
        <thead>
          <tr>
            {Object.keys(COLUMNS).map((column) => {
              const isSorted = sort.column === column;
              const descends = sort.reversed !== (column === "MACs");
              return (
                <th aria-sort={isSorted ? (descends ? "descending" : "ascending") : undefined}>
                  <button
                    type="button"
                    onClick={() => setSort({ column, reversed: isSorted && !sort.reversed })}
                  >
                    {column}
                  </button>
                </th>
              );
            })}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, shown).map(({ kind, node, label, name, details, macs }, at) => (
            <tr aria-selected={at === position} onClick={() => node !== null && select(node)}>
              <td data-change={kind}>{kind}</td>
              <td title={name}>{label}</td>
              <td>
                {details.map((detail) => (
                  <div>{detail}</div>
                ))}
              </td>
              <td>{macs && (macs > 0 ? "+" : "") + count(macs)}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {shown < rows.length && (
        <section>
          <Link onClick={() => setWanted(2 * shown)}>
            Show more of the {count(rows.length)} changes
          </Link>
        </section>
      )}
    </>
  );
}
