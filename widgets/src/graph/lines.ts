/** The zoomed-out form of a scene: each card is one line, and the ranks close up. */

import { clamp } from "../format";
import type { Box, Card, Direction, Layout, Point, Scene } from "../protocol";
import type { Measure } from "./lettering";
import { MARGIN, topDown } from "./wrapping";

const LINE_HEIGHT = 20;
const RANK_GAPS = { TB: 14, LR: 26 };
/** A gap widens for an edge that goes far sideways in it, which would lie along the cards. */
const [SLOPE, WIDEST_GAP] = [0.12, 30];
/** How much is left of the room between neighbouring cards and edges: a share, up to a limit. */
const [SQUEEZE, WIDEST_STEP] = [0.7, 10];
/** Left to right, an overlay's figure lies between a card and its neighbour. */
const ROOM_BESIDE = { TB: 0, LR: 12 };

export const numberOf = ({ index }: Card) => (index === undefined ? "" : `#${index}`);

/** A node's badge is its fused activation, which one line has no room for. */
export const lineBadge = (card: Card) => (card.kind === "node" ? undefined : card.badge);

/** The dims of each card's output, in short: `batch_size×384 NC · int8` is `batch×384`. */
export function outputDims({ cards, edges }: Scene): string[] {
  const dims = cards.map(({ kind, rows }) =>
    ["input", "output", "constant"].includes(kind) ? (rows[0]?.[1] ?? "") : "",
  );
  for (const [source, , label] of edges)
    if (cards[source].kind !== "port")
      dims[source] ||= label.split(" · ")[0].replace(/ [A-Z]+$/, "");
  return dims.map((text) => text.replace(/_(size|length)\b/g, ""));
}

/** The text in a card's head, and the room around it, as graph.css sets them. */
export function headWidths(card: Card, measure: Measure, dims?: string): [number, number] {
  const badge = dims === undefined ? card.badge : lineBadge(card);
  const parts = [
    [measure(card.title, 12, 600), 20],
    card.index !== undefined && [measure(numberOf(card), 10), 5],
    badge && [measure(badge, 9.5, 600), 15],
    dims && [measure(dims, 11.5), 7],
    card.opens !== undefined && [0, 20],
  ].filter(Array.isArray);
  const total = (at: number) => parts.reduce((sum, part) => sum + part[at], 0);
  return [total(0), total(1)];
}

/**
 * Maps places across the flow so that each box gets the breadth that it needs, and little more.
 * Since all ranks share the map, straight edges stay straight and pass beside the same cards.
 */
function squeezing({ boxes, routes }: Layout, needs: number[]): (x: number) => number {
  // Every place where a box or an edge lies, with the halves of boxes that end there.
  const halves = new Map<number, [start: number, need: number][]>();
  for (const [x] of [...routes.flat(), ...boxes]) halves.set(x, []);
  boxes.forEach(([x, , width], at) => {
    for (const start of [x, x + width / 2]) {
      const end = start + width / 2;
      halves.set(end, [...(halves.get(end) ?? []), [start, needs[at] / 2]]);
    }
  });
  const places = new Map<number, number>();
  const xs = [...halves.keys()].sort((a, b) => a - b);
  xs.forEach((x, at) => {
    const step = Math.min(SQUEEZE * (x - xs[at - 1]), WIDEST_STEP);
    const ends = halves.get(x)!.map(([start, need]) => places.get(start)! + need);
    places.set(x, at ? Math.max(places.get(xs[at - 1])! + step, ...ends) : 0);
  });
  return (x) => places.get(x)!;
}

export function asLines(
  scene: Scene,
  direction: Direction,
  dims: string[],
  measure: Measure,
): Layout {
  const whole = topDown(scene.layouts[direction], direction);
  const { boxes, routes } = whole;
  const needs = scene.cards.map((card, at) => {
    const [text, room] = headWidths(card, measure, dims[at]);
    return Math.ceil(text + room);
  });
  const spans = needs.map((need) =>
    direction === "TB" ? [need, LINE_HEIGHT] : [LINE_HEIGHT, need],
  );
  const across = squeezing(
    whole,
    spans.map(([breadth]) => breadth + ROOM_BESIDE[direction]),
  );
  const broadest = Math.max(...spans.map(([breadth]) => breadth));

  const tops = [...new Set(boxes.map((box) => box[1]))].sort((a, b) => a - b);
  const rankAt = (y: number) => tops.findLastIndex((top) => top <= y);
  const ranks = boxes.map((box) => rankAt(box[1]));
  const depths = tops.map(() => 0);
  ranks.forEach((rank, at) => {
    depths[rank] = Math.max(depths[rank], spans[at][1]);
  });
  const gaps = tops.map(() => RANK_GAPS[direction]);
  for (const route of routes) {
    route.slice(1).forEach(([x], at) => {
      const [rank, sideways] = [rankAt(route[at][1]), across(x) - across(route[at][0])];
      gaps[rank] = clamp(Math.round(SLOPE * Math.abs(sideways)), gaps[rank], WIDEST_GAP);
    });
  }
  const starts = [MARGIN];
  for (const [rank, depth] of depths.entries()) starts.push(starts[rank] + depth + gaps[rank]);

  const lines = boxes.map(([x, , width], at): Box => {
    const middle = across(x + width / 2);
    const room = 2 * Math.min(middle - across(x), across(x + width) - middle);
    const breadth = Math.min(broadest, Math.ceil(room));
    return [Math.round(middle - breadth / 2), starts[ranks[at]], breadth, depths[ranks[at]]];
  });
  function move([x, y]: Point): Point {
    const rank = Math.max(0, rankAt(y));
    return [Math.round(across(x)), starts[rank] + (y > tops[rank] ? depths[rank] : 0)];
  }
  const moved = routes.map((route, at) => {
    const points = route.map(move);
    for (const [side, end] of [points[0], points.at(-1)!].entries()) {
      const [left, , breadth] = lines[scene.edges[at][side] as number];
      end[0] = clamp(end[0], left + 4, left + breadth - 4);
    }
    return points;
  });
  // `wrapped` finds the size.
  return topDown({ width: 0, height: 0, boxes: lines, routes: moved, labels: [] }, direction);
}
