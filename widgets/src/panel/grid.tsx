/** The numbers around one element, with a field for each axis to slice by. */

import { clamp, rounded } from "../format";
import type { Planes, Triple } from "../protocol";
import { indexOf, type Page, placeOf } from "./page";

const [ROWS, COLUMNS] = [8, 5];
const MOVES: Record<string, [rows: number, columns: number]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

interface GridProps {
  planes: Planes;
  page: Page;
  place: Triple;
  dequantized: boolean;
  tokenAt(axis: number | undefined, at: number): string | undefined;
  setPlace(place: Triple): void;
  onHover(place: Triple | undefined): void;
  onPick(place: Triple): void;
}

export function Grid({
  planes,
  page,
  place,
  dequantized,
  tokenAt,
  setPlace,
  onHover,
  onPick,
}: GridProps) {
  const index = indexOf(planes, place);
  const isVector = planes.extent[1] === 1;

  /** The block of indices that holds the place. It stays put while the place moves inside it. */
  function block(axis: number, most: number): number[] {
    const first = place[axis] - ((place[axis] - page.start[axis]) % most);
    return Array.from(
      { length: Math.min(most, page.start[axis] + page.size[axis] - first) },
      (_, at) => first + at,
    );
  }

  function lines(): Triple[][] {
    if (!isVector)
      return block(1, ROWS).map((row) =>
        block(2, COLUMNS).map((column) => [place[0], row, column]),
      );
    const all = block(2, ROWS * COLUMNS).map((column): Triple => [place[0], 0, column]);
    return all.flatMap((_, at) => (at % COLUMNS ? [] : [all.slice(at, at + COLUMNS)]));
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.key === "Enter") onPick(place);
    if (!(event.key in MOVES)) return;
    event.preventDefault();
    const [down, right] = MOVES[event.key];
    setPlace([
      place[0],
      place[1] + (isVector ? 0 : down),
      place[2] + right + (isVector ? down * COLUMNS : 0),
    ]);
  }

  function slice(axis: number, text: string) {
    const at = clamp(Math.trunc(Number(text)), 0, planes.shape[axis] - 1);
    if (text) setPlace(placeOf(planes, index.with(axis, at)));
  }

  function cell(at: Triple) {
    const value = page.value(at, dequantized);
    return (
      // biome-ignore lint/a11y: this is a cell of the grid below, which takes the keys.
      <td
        aria-selected={`${at}` === `${place}`}
        title={page.exact(at, dequantized)}
        onMouseEnter={() => onHover(at)}
        onClick={() => onPick(at)}
      >
        {typeof value === "number" && !Number.isInteger(value) ? rounded(value, 3) : String(value)}
      </td>
    );
  }

  const shown = page.holds(place) ? lines() : [];
  return (
    <div class="gi-grid">
      <div class="gi-slicer">
        {planes.shape.map(
          (size, axis) =>
            size > 1 && (
              <label>
                {planes.axes[axis] ?? `axis ${axis}`}
                <input
                  type="number"
                  min={0}
                  max={size - 1}
                  value={index[axis]}
                  onInput={(event) => slice(axis, event.currentTarget.value)}
                />
              </label>
            ),
        )}
      </div>
      <table
        // biome-ignore lint/a11y/noNoninteractiveElementToInteractiveRole: ARIA allows this one.
        role="grid"
        tabIndex={0}
        aria-label="Values"
        onKeyDown={onKeyDown}
        onMouseLeave={() => onHover(undefined)}
      >
        <tr>
          <th />
          {shown[0]?.map((at, offset) => (
            <th>{isVector ? `+${offset}` : (tokenAt(planes.planeAxes[1], at[2]) ?? at[2])}</th>
          ))}
        </tr>
        {shown.map((line) => (
          <tr>
            <th>
              {isVector ? line[0][2] : (tokenAt(planes.planeAxes[0], line[0][1]) ?? line[0][1])}
            </th>
            {line.map(cell)}
          </tr>
        ))}
      </table>
    </div>
  );
}
