/** An overlay's values as colours, and its legend. */

import type { Catalog } from "../catalog";
import {
  along,
  CATEGORIES,
  css,
  finiteRange,
  gradient,
  HEAT,
  isDark,
  type Ramp,
  SIGNED,
} from "../colour";
import { rounded } from "../format";
import type { Card, Cell, Overlay, Scene } from "../protocol";

export interface Swatch {
  fill: string;
  /** For the minimap, whose canvas knows no CSS variables. */
  solid?: string;
  ink: string;
  text: string;
}

export interface Paint {
  overlay: Overlay;
  values: Map<number, Cell>;
  of(card: Card): Swatch | undefined;
  legend: { ramp: Ramp; ends: number[] } | { categories: Map<string, string> };
}

/** Values off the scale that, unlike NaN, are no cause for alarm. */
const PLAIN_WORDS: Cell[] = ["exact", "unknown"];

const withUnit = (value: number, unit: string) => `${rounded(value, 3)} ${unit}`.trim();

export function groupSums({ values, atLeast }: Overlay, catalog: Catalog) {
  const sums = new Map<number, { total: number; atLeast: boolean }>();
  const bounds = new Set(atLeast);
  for (const [node, value] of values) {
    for (const group of catalog.around(node)) {
      const sum = sums.get(group) ?? { total: 0, atLeast: false };
      if (typeof value === "number") sum.total += value;
      sum.atLeast ||= typeof value !== "number" || bounds.has(node);
      sums.set(group, sum);
    }
  }
  return sums;
}

export function paintOverlay(
  overlay: Overlay,
  catalog: Catalog | undefined,
  scene: Scene | undefined,
): Paint {
  const values = new Map(overlay.values);
  const sums = overlay.sums && catalog ? groupSums(overlay, catalog) : undefined;
  // Groups are on the same scale as nodes, so it must reach the sums in this picture.
  const shownSums =
    scene?.cards.flatMap(({ kind, id }) => (kind === "group" && sums?.get(id)?.total) || []) ?? [];
  const { swatch, legend, rank } =
    overlay.scale === "category" ? byCategory(overlay) : byNumber(overlay, shownSums);
  // Otherwise a closed group is coloured by its most notable value, so that nothing hides in it.
  const peaks = new Map<number, Cell>();
  function raise(innermost: number, value: Cell) {
    for (
      let group: number | null = innermost;
      group !== null;
      group = catalog!.groups[group].parent
    ) {
      if (!peaks.has(group) || rank(value) > rank(peaks.get(group)!)) peaks.set(group, value);
    }
  }
  if (catalog && !sums) {
    for (const [node, value] of values) raise(catalog.nodes[node].group, value);
    for (const [group, value] of overlay.groups ?? []) raise(group, value);
  }
  // So is a node, by those that are folded into it.
  const folded = new Map<number, Cell>();
  for (const [node, value] of catalog && !sums ? values : []) {
    const into = catalog!.nodes[node].foldedInto;
    if (into === undefined) continue;
    const own = folded.get(into) ?? values.get(into);
    if (own === undefined || rank(value) > rank(own)) folded.set(into, value);
  }
  const bounds = new Set(overlay.atLeast);
  const boundGroups = new Set(
    catalog ? [...bounds].flatMap((node) => [...catalog.around(node)]) : [],
  );
  const word = { category: "has ", descending: "least " }[overlay.scale as string] ?? "peak ";
  function of({ kind, id }: Card) {
    const sum = kind === "group" ? sums?.get(id) : undefined;
    const value =
      kind === "node"
        ? (folded.get(id) ?? values.get(id))
        : kind === "group"
          ? (sum?.total ?? peaks.get(id))
          : undefined;
    if (value === undefined) return undefined;
    const own = swatch(value);
    const isBound = sum
      ? sum.atLeast
      : (kind === "node" ? bounds : boundGroups).has(id) && typeof value === "number";
    return {
      ...own,
      text:
        ((kind === "node" && !folded.has(id)) || sum ? "" : word) +
        (isBound ? "≥ " : "") +
        own.text,
    };
  }
  return { overlay, values, of, legend };
}

function byCategory({ values, colours = {} }: Overlay) {
  const categories = new Map(Object.entries(colours));
  for (const [, value] of values) {
    if (!categories.has(`${value}`))
      categories.set(`${value}`, CATEGORIES[categories.size % CATEGORIES.length]);
  }
  const order = new Map([...categories.keys()].map((name, at) => [name, -at]));
  const fill = (value: Cell) =>
    `color-mix(in srgb, ${categories.get(`${value}`)} 55%, var(--card))`;
  return {
    legend: { categories },
    rank: (value: Cell) => order.get(`${value}`)!,
    swatch: (value: Cell) => ({
      fill: fill(value),
      solid: categories.get(`${value}`),
      ink: "var(--ink)",
      text: `${value}`,
    }),
  };
}

function byNumber({ values, scale, unit, ends }: Overlay, more: number[]) {
  const numbers = values.map(([, value]) => (typeof value === "number" ? value : NaN)).concat(more);
  let [low, high] = finiteRange(scale === "log" ? numbers.filter((value) => value > 0) : numbers);
  if (scale === "diverging") [low, high] = [-Math.max(-low, high), Math.max(-low, high)];
  if (ends) [low, high] = ends;
  const ramp = scale === "diverging" ? SIGNED : scale === "descending" ? HEAT.toReversed() : HEAT;
  const scaled = scale === "log" ? (value: number) => Math.log(Math.max(value, low)) : Number;
  const share = (value: number) =>
    high > low ? (scaled(value) - scaled(low)) / (scaled(high) - scaled(low)) : 0.5;
  return {
    legend: { ramp, ends: [low, high] },
    rank: (value: Cell) => {
      if (typeof value === "string") return PLAIN_WORDS.includes(value) ? -Infinity : Infinity;
      return scale === "diverging" ? Math.abs(value) : scale === "descending" ? -value : value;
    },
    swatch(value: Cell): Swatch {
      if (PLAIN_WORDS.includes(value))
        return { fill: "var(--hover)", solid: "", ink: "var(--ink)", text: `${value}` };
      const colour = along(ramp, typeof value === "number" ? share(value) : NaN);
      const text = typeof value === "number" ? withUnit(value, unit) : value;
      return { fill: css(colour), ink: isDark(colour) ? "#fff" : "#1c2330", text };
    },
  };
}

/** Values may lie beyond the ends of a fixed scale. */
function endLabels([low, high]: number[], { ends, unit }: Overlay) {
  return [
    (ends && low ? "≤ " : "") + withUnit(low, unit),
    (ends ? "≥ " : "") + withUnit(high, unit),
  ];
}

export function Legend({ paint: { overlay, legend } }: { paint: Paint }) {
  return (
    <section class="gi-legend" aria-label="Legend">
      <b>
        {overlay.name}
        {overlay.scale === "log" && <span class="gi-muted"> · log scale</span>}
      </b>
      {!overlay.values.length && !overlay.groups?.length ? (
        <div class="gi-muted">none</div>
      ) : "ramp" in legend ? (
        <Scale ramp={legend.ramp} ends={endLabels(legend.ends, overlay)} />
      ) : (
        [...legend.categories].slice(0, 12).map(([name, colour]) => (
          <div>
            <i class="gi-dot" style={{ background: colour }} />
            {name}
          </div>
        ))
      )}
    </section>
  );
}

export function Scale({ ramp, ends }: { ramp: Ramp; ends: string[] }) {
  return (
    <div class="gi-scale">
      <span>{ends[0]}</span>
      <i style={{ background: gradient(ramp) }} />
      <span>{ends[1]}</span>
    </div>
  );
}
