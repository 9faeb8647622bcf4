/** The forms in which a scene can be drawn, and which of them suits a frame. */

import type { Direction, Layout, Scene } from "../protocol";
import type { Measure } from "./lettering";
import { asLines, outputDims } from "./lines";
import { firstCard } from "./navigation";
import { topDown, wrapped } from "./wrapping";

export type Size = [width: number, height: number];

/** A card is whole, or one line with its op and dims, or one line with its op alone. */
export type Detail = "cards" | "lines" | "ops";

export interface Form {
  detail: Detail;
  columns: number;
}

export const PLAIN: Form = { detail: "cards", columns: 1 };
/** The least scale at which a whole picture can still be read. */
export const LEGIBLE = 0.7;
/** Below this scale, full cards read worse than lines, and a single column worse than several. */
const COMFORTABLE = 0.85;
/** More than these cannot be read at once on any screen. */
const MOST_CARDS = 120;
/** What one more column must gain in scale. */
const WORTHWHILE = 1.04;

export class Pictures {
  private readonly dims: string[];
  readonly start: number;
  private readonly layouts = new Map<string, Layout>();
  private readonly lines: Partial<Record<Detail, Layout>> = {};

  constructor(
    private readonly scene: Scene,
    readonly direction: Direction,
    private readonly measure: Measure,
  ) {
    this.dims = outputDims(scene);
    this.start = firstCard(scene);
  }

  /** What each card shows beside its op, if it is one line. */
  dimsIn(detail: Detail): string[] | undefined {
    return { cards: undefined, lines: this.dims, ops: this.dims.map(() => "") }[detail];
  }

  layout({ detail, columns }: Form): Layout {
    const { scene, direction } = this;
    const plain = scene.layouts[direction];
    const dims = this.dimsIn(detail);
    if (!scene.cards.length || (!dims && columns === 1)) return plain;
    if (dims) this.lines[detail] ??= asLines(scene, direction, dims, this.measure);
    const key = `${detail} ${columns}`;
    if (!this.layouts.has(key))
      this.layouts.set(key, wrapped(this.lines[detail] ?? plain, direction, columns));
    return this.layouts.get(key)!;
  }

  /** The scale at which all of it shows. */
  scale(form: Form, size: Size): number {
    const { width, height } = this.layout(form);
    return Math.min(size[0] / width, size[1] / height, 1);
  }

  /** With as many columns as make the whole picture largest. */
  fitted(detail: Detail, size: Size): Form {
    let best = { detail, columns: 1 };
    const { width, height } = topDown(this.layout(best), this.direction);
    const aspect = this.direction === "TB" ? size[0] / size[1] : size[1] / size[0];
    const ideal = Math.round(Math.sqrt((aspect * height) / width)) || 1;
    for (let columns = Math.max(2, ideal - 1); columns <= ideal + 1; columns++) {
      const form = { detail, columns };
      if (this.scale(form, size) > WORTHWHILE * this.scale(best, size)) best = form;
    }
    return best;
  }

  /** A form that can be read whole, if there is one. */
  legible(detail: Detail, size: Size): Form | undefined {
    if (this.scene.cards.length > MOST_CARDS || !size[0] || !size[1]) return undefined;
    if (this.scale({ detail, columns: 1 }, size) >= COMFORTABLE) return { detail, columns: 1 };
    const form = this.fitted(detail, size);
    return this.scale(form, size) >= (detail === "cards" ? COMFORTABLE : LEGIBLE)
      ? form
      : undefined;
  }

  /** The fullest form that can be read whole. */
  whole(size: Size): Form | undefined {
    return this.legible("cards", size) ?? this.legible("lines", size) ?? this.legible("ops", size);
  }
}
