/** Pan and zoom. It writes the transform straight to the page, so that moving renders nothing. */

import { select } from "d3-selection";
import { type ZoomTransform, zoom, zoomIdentity } from "d3-zoom";
import { clamp } from "../format";
import type { Box, Layout, Point } from "../protocol";
import { type Form, LEGIBLE, type Pictures, PLAIN, type Size } from "./pictures";

const READABLE = 0.8;
const PADDING = 20;
/** Zooming out past the first scale turns cards to lines; zooming in past the second, back. */
const [TO_LINES, TO_CARDS] = [0.6, 1.3];
/** Below this scale, no text can be read. */
const BLOCKS = 0.35;

const middleOf = ([x, y, width, height]: Box): Point => [x + width / 2, y + height / 2];

export class Viewport {
  transform = zoomIdentity;
  form = PLAIN;
  /** Kept here, because asking the frame makes the browser lay the page out. */
  size: Size = [0, 0];
  /** Told of every move and change of size. */
  readonly listeners = new Set<() => void>();
  private readonly behaviour = zoom<HTMLElement, unknown>();
  private readonly resizes = new ResizeObserver(() => this.resized());
  private readonly remembered = new Map<string, [Form, ZoomTransform]>();
  private shown?: { key: string; pictures: Pictures; anchor?: number };
  /** Until the user moves it, the view is framed again whenever its size changes. */
  private untouched = true;

  constructor(
    readonly frame: HTMLElement,
    readonly world: HTMLElement,
    private readonly onForm: () => void,
  ) {
    this.behaviour
      .scaleExtent([0.004, 3])
      .clickDistance(4)
      .filter((event: WheelEvent) =>
        event.type === "wheel" ? event.ctrlKey || event.metaKey : !event.button,
      )
      // A pinch arrives as small steps with Ctrl held, a mouse wheel as large ones.
      .wheelDelta((event: WheelEvent) =>
        clamp(-event.deltaY * (event.deltaMode ? 0.1 : 0.012), -0.4, 0.4),
      )
      .on("zoom", ({ transform, sourceEvent }) => {
        if (sourceEvent) this.touch(false);
        this.apply(transform);
        if (sourceEvent) this.changeDetail(this.pointer(sourceEvent));
      });
    select(frame).call(this.behaviour).on("dblclick.zoom", null);
    frame.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    // The browser scrolls the frame to show what it finds or focuses. That becomes a pan.
    frame.addEventListener("scroll", () => {
      const { scrollLeft, scrollTop } = frame;
      frame.scrollTo(0, 0);
      if (scrollLeft || scrollTop) this.panBy(-scrollLeft, -scrollTop);
    });
    this.resizes.observe(frame);
  }

  dispose = () => this.resizes.disconnect();

  get layout(): Layout {
    return this.shown!.pictures.layout(this.form);
  }

  /** A new picture: where it was last left, else whole or from its start. */
  show(key: string, pictures: Pictures) {
    if (this.shown && !this.untouched)
      this.remembered.set(this.shown.key, [this.form, this.transform]);
    this.shown = { key, pictures };
    this.size = [this.frame.clientWidth, this.frame.clientHeight];
    this.world.classList.remove("gi-gliding");
    const earlier = this.remembered.get(key);
    this.untouched = !earlier;
    this.form = earlier?.[0] ?? pictures.whole(this.size) ?? PLAIN;
    this.moveTo(earlier?.[1] ?? this.firstView());
  }

  /** Brings a card into view, readably, if it is not there already. */
  reveal(card: number | undefined, glide: boolean) {
    this.shown!.anchor = card;
    if (card === undefined || !this.size[0] || this.shows(card)) return;
    if (glide) this.touch(true);
    this.centre(...middleOf(this.layout.boxes[card]), Math.max(this.transform.k, READABLE));
  }

  centre(x: number, y: number, scale = this.transform.k) {
    this.moveTo(this.centred(x, y, scale));
  }

  fit() {
    const { pictures } = this.shown!;
    this.touch(true);
    this.setForm(pictures.whole(this.size) ?? pictures.fitted("lines", this.size));
    this.moveTo(this.wholeView());
  }

  /** Around the selected card if that is in view, so that it stays there. */
  zoomBy(factor: number) {
    const { anchor } = this.shown!;
    const kept = anchor !== undefined && this.shows(anchor) ? this.layout.boxes[anchor] : undefined;
    this.touch(true);
    const around = kept && this.transform.apply(middleOf(kept));
    this.behaviour.scaleBy(select(this.frame), factor, around);
    this.changeDetail();
    if (kept) this.reveal(anchor, true);
  }

  panBy(x: number, y: number) {
    this.touch(false);
    this.moveTo(this.transform.translate(x / this.transform.k, y / this.transform.k));
  }

  touch(glide: boolean) {
    this.untouched = false;
    this.world.classList.toggle("gi-gliding", glide);
  }

  private shows(card: number): boolean {
    const [x, y, width, height] = this.layout.boxes[card];
    const [left, top] = this.transform.apply([x, y]);
    const [right, bottom] = this.transform.apply([x + width, y + height]);
    return left >= 0 && top >= 0 && right <= this.size[0] && bottom <= this.size[1];
  }

  private centred(x: number, y: number, scale: number) {
    const [width, height] = this.size;
    return zoomIdentity
      .translate(Math.round(width / 2 - scale * x), Math.round(height / 2 - scale * y))
      .scale(scale);
  }

  private setForm(form: Form) {
    if (form.detail === this.form.detail && form.columns === this.form.columns) return;
    this.form = form;
    this.world.classList.remove("gi-gliding");
    this.onForm();
  }

  private pointer({ clientX, clientY }: MouseEvent): Point | undefined {
    const { left, top } = this.frame.getBoundingClientRect();
    return clientX === undefined ? undefined : [clientX - left, clientY - top];
  }

  /** Turns cards to lines or back, if the scale asks for it. The card near `point` stays put. */
  private changeDetail(point?: Point) {
    const { k } = this.transform;
    const { boxes } = this.layout;
    const isFull = this.form.detail === "cards";
    if (!boxes.length || (isFull ? k >= TO_LINES : k <= TO_CARDS)) return;
    const { pictures, anchor } = this.shown!;
    const [x, y] = point ?? this.size.map((side) => side / 2);
    const places = boxes.map((box) => this.transform.apply(middleOf(box)));
    const distances = places.map((place) => Math.hypot(place[0] - x, place[1] - y));
    const card = (point ? undefined : anchor) ?? distances.indexOf(Math.min(...distances));
    const detail = isFull ? "lines" : "cards";
    const whole = pictures.legible(detail, this.size);
    this.setForm(whole ?? { detail, columns: 1 });
    if (whole) return this.moveTo(this.wholeView());
    const [left, top] = middleOf(this.layout.boxes[card]);
    const kept = point ? places[card] : [x, y];
    // As far as that leaves no empty stretch before the picture's start or after its end.
    const lengths = [this.layout.width, this.layout.height];
    const [shiftX, shiftY] = [left, top].map((middle, axis) => {
      const spare = this.size[axis] - READABLE * lengths[axis];
      return clamp(kept[axis] - READABLE * middle, Math.min(0, spare), Math.max(0, spare));
    });
    this.moveTo(zoomIdentity.translate(shiftX, shiftY).scale(READABLE));
  }

  private wholeView(): ZoomTransform {
    const { width, height } = this.layout;
    const scale = this.shown!.pictures.scale(this.form, this.size);
    return this.centred(width / 2, height / 2, Math.max(scale, 0.004));
  }

  private firstView(): ZoomTransform {
    const { pictures } = this.shown!;
    const { layout } = this;
    if (!layout.boxes.length || pictures.scale(this.form, this.size) >= LEGIBLE)
      return this.wholeView();
    const { direction } = pictures;
    const start = layout.boxes[pictures.start];
    const whole = [layout.width, layout.height];
    const [across, flow] = direction === "TB" ? [0, 1] : [1, 0];
    const scale = clamp(this.size[across] / whole[across], READABLE, 0.92);
    const half = this.size.map((side) => side / scale / 2);
    const middle = [0, 0];
    middle[flow] = Math.min(
      start[flow] - PADDING + half[flow],
      whole[flow] / 2 + Math.max(0, whole[flow] / 2 - half[flow]),
    );
    const slack = Math.max(0, whole[across] / 2 - half[across]);
    middle[across] = clamp(
      start[across] + start[across + 2] / 2,
      whole[across] / 2 - slack,
      whole[across] / 2 + slack,
    );
    return this.centred(middle[0], middle[1], scale);
  }

  private moveTo(transform: ZoomTransform) {
    this.behaviour.transform(select(this.frame), transform);
  }

  private apply(transform: ZoomTransform) {
    this.transform = transform;
    const { x, y, k } = transform;
    this.world.style.transform = `translate(${x}px,${y}px) scale(${k})`;
    const detail = k < BLOCKS ? "blocks" : this.form.detail;
    if (this.world.dataset.detail !== detail) this.world.dataset.detail = detail;
    for (const listener of this.listeners) listener();
  }

  /** The middle stays in the middle, and the selection in view. */
  private resized() {
    const [width, height] = [this.frame.clientWidth, this.frame.clientHeight];
    const [oldWidth, oldHeight] = this.size;
    if (!this.shown || !width || (width === oldWidth && height === oldHeight)) return;
    this.size = [width, height];
    const { pictures, anchor } = this.shown;
    // A click may have opened a panel, and the cards should not jump from under the pointer.
    if (this.untouched && (anchor === undefined || !oldWidth))
      this.setForm(pictures.whole(this.size) ?? PLAIN);
    const fits = pictures.scale(this.form, this.size) >= LEGIBLE;
    if (this.untouched && (fits || anchor === undefined || !oldWidth))
      this.moveTo(this.firstView());
    else this.centre(...this.transform.invert([oldWidth / 2, oldHeight / 2]));
    this.reveal(anchor, false);
  }

  /** The wheel is the page's, except in full screen. */
  private wheel(event: WheelEvent) {
    if (event.ctrlKey || event.metaKey || !this.shown) return;
    if (!document.fullscreenElement) return;
    const { x, y, k } = this.transform;
    const { layout } = this;
    const step = event.deltaMode ? -24 : -1;
    const travel = (delta: number, from: number, room: number) =>
      clamp(step * delta, Math.min(0, room - from), Math.max(0, -from));
    const sideways = travel(event.deltaX, x, this.size[0] - k * layout.width);
    const down = travel(event.deltaY, y, this.size[1] - k * layout.height);
    if (Math.abs(sideways) + Math.abs(down) < 0.5) return;
    event.preventDefault();
    this.panBy(sideways, down);
  }
}
