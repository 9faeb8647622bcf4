/** An overlay's values as colours, and its legend. */

import type { Catalog } from "../catalog";
import { along, CATEGORIES, css, DIVERGING, finiteRange, gradient, HEAT, isDark, type Ramp } from "../colour";
import { rounded } from "../format";
import type { Card, Cell, Overlay } from "../protocol";

export interface Swatch {
  fill: string;
  ink: string;
  text: string;
}

export interface Paint {
  overlay: Overlay;
  values: Map<number, Cell>;
  of(card: Card): Swatch | undefined;
  legend: { ramp: Ramp; ends: number[] } | { categories: Map<string, string> };
}

const withUnit = (value: number, unit: string) => `${rounded(value, 3)} ${unit}`.trim();

export function paintOverlay(overlay: Overlay, catalog: Catalog | undefined): Paint {
  const values = new Map(overlay.values);
  const { swatch, legend, rank } = overlay.scale === "category" ? byCategory(overlay) : byNumber(overlay);
  // A closed group takes the colour of its largest value, so that nothing notable hides in it.
  const peaks = new Map<number, Cell>();
  for (const [node, value] of catalog ? values : []) {
    for (const group of catalog!.around(node)) {
      if (!peaks.has(group) || rank(value) > rank(peaks.get(group)!)) peaks.set(group, value);
    }
  }
  function of({ kind, id }: Card) {
    const value = kind === "node" ? values.get(id) : kind === "group" ? peaks.get(id) : undefined;
    if (value === undefined) return undefined;
    const own = swatch(value);
    return kind === "node" ? own : { ...own, text: `${overlay.scale === "category" ? "has" : "peak"} ${own.text}` };
  }
  return { overlay, values, of, legend };
}

function byCategory({ values, colours = {} }: Overlay) {
  const categories = new Map(Object.entries(colours));
  for (const [, value] of values) {
    if (!categories.has(`${value}`)) categories.set(`${value}`, CATEGORIES[categories.size % CATEGORIES.length]);
  }
  const order = new Map([...categories.keys()].map((name, at) => [name, -at]));
  const fill = (value: Cell) => `color-mix(in srgb, ${categories.get(`${value}`)} 55%, var(--card))`;
  return {
    legend: { categories },
    rank: (value: Cell) => order.get(`${value}`)!,
    swatch: (value: Cell) => ({ fill: fill(value), ink: "var(--ink)", text: `${value}` }),
  };
}

function byNumber({ values, scale, unit }: Overlay) {
  const numbers = values.map(([, value]) => (typeof value === "number" ? value : NaN));
  let [low, high] = finiteRange(scale === "log" ? numbers.filter((value) => value > 0) : numbers);
  if (scale === "diverging") [low, high] = [-Math.max(-low, high), Math.max(-low, high)];
  const ramp = scale === "diverging" ? DIVERGING : HEAT;
  const stretch = scale === "log" ? (value: number) => Math.log(Math.max(value, low)) : Number;
  const share = (value: number) => (high > low ? (stretch(value) - stretch(low)) / (stretch(high) - stretch(low)) : 0.5);
  return {
    legend: { ramp, ends: [low, high] },
    rank: (value: Cell) => (typeof value === "string" ? Infinity : scale === "diverging" ? Math.abs(value) : value),
    swatch(value: Cell) {
      const colour = along(ramp, typeof value === "number" ? share(value) : NaN);
      const text = typeof value === "number" ? withUnit(value, unit) : value;
      return { fill: css(colour), ink: isDark(colour) ? "#fff" : "#1c2330", text };
    },
  };
}

export function Legend({ paint: { overlay, legend } }: { paint: Paint }) {
  return (
    <div class="gi-legend gi-floating" aria-label="Legend">
      <b>{overlay.name}{overlay.scale === "log" && <span class="gi-muted"> · log scale</span>}</b>
      {"ramp" in legend ? (
        <Scale ramp={legend.ramp} ends={legend.ends.map((end) => withUnit(end, overlay.unit))} />
      ) : (
        [...legend.categories].slice(0, 12).map(([name, colour]) => (
          <div><i class="gi-dot" style={{ background: colour }} />{name}</div>
        ))
      )}
    </div>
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
