/** The graph: what is highlighted, and what the pointer and the keys do. */

import { useEffect, useLayoutEffect, useMemo, useReducer, useRef, useState } from "preact/hooks";
import { IconButton } from "../chrome/icons";
import { classes, count } from "../format";
import type { Scene } from "../protocol";
import { useSession } from "../session";
import { CardView, EdgeLabels, Edges, routePath } from "./drawing";
import { useMeasure } from "./lettering";
import { Minimap } from "./minimap";
import { cardFinder, firstCard, step } from "./navigation";
import { Legend } from "./overlay";
import { Pictures, PLAIN } from "./pictures";
import { SaveMenu } from "./saving";
import { Viewport } from "./viewport";

const ZOOM_STEP = 1.4;
const PANS: Record<string, [number, number]> = {
  ArrowLeft: [80, 0],
  ArrowRight: [-80, 0],
  ArrowUp: [0, 80],
  ArrowDown: [0, -80],
};
const HELP =
  "Drag to pan; Ctrl+wheel or pinch to zoom.\nArrows follow edges; Shift+arrows pan.\n" +
  "Enter opens a group; Backspace leaves it.\n/ searches; + and − zoom; 0 fits; Escape deselects.";

export function Canvas({ scene, onDrawn }: { scene: Scene; onDrawn(): void }) {
  const session = useSession();
  const { host, catalog, selected, inspected, paint, search, overview } = session;
  const [frame, world] = [useRef<HTMLDivElement>(null), useRef<HTMLDivElement>(null)];
  const [viewport, setViewport] = useState<Viewport>();
  const direction = host.get("direction");
  const sample = useRef<HTMLSpanElement>(null);
  const measure = useMeasure(sample);
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  const pictures = useMemo(() => {
    if (!viewport || !measure) return undefined;
    const made = new Pictures(scene, direction, measure);
    viewport.show(`${scene.group} ${scene.cards.length} ${direction}`, made);
    return made;
  }, [viewport, measure, scene, direction]);
  const { detail, columns } = viewport?.form ?? PLAIN;
  const dims = pictures?.dimsIn(detail);
  const layout = pictures ? viewport!.layout : scene.layouts[direction];

  // The first paint leaves out the detail that is far below the first view.
  const [firstDepth, setFirstDepth] = useState(() =>
    selected === null
      ? scene.layouts.TB.boxes[firstCard(scene)]?.[1] +
        1.5 * (direction === "TB" ? innerHeight : innerWidth)
      : Infinity,
  );
  useEffect(() => void (catalog && setFirstDepth(Infinity)), [catalog]);
  const drawnDepth = dims || columns > 1 ? Infinity : firstDepth;

  const finder = useMemo(() => cardFinder(scene, catalog), [scene, catalog]);
  const current =
    (inspected ? finder.of(inspected.kind, inspected.id) : undefined) ??
    (selected === null ? undefined : finder.ofNode(selected));
  const swatches = useMemo(() => scene.cards.map((card) => paint?.of(card)), [scene, paint]);
  const fills = useMemo(
    () =>
      scene.cards.map(
        (card, at) =>
          (paint
            ? (swatches[at]?.solid ?? swatches[at]?.fill)
            : overview.colours[card.family ?? card.mix?.[0][0] ?? ""]) ?? "",
      ),
    [swatches],
  );
  const matches = useMemo(() => {
    if (!search.matches) return undefined;
    const counts = scene.cards.map(() => 0);
    for (const at of search.matches.map(finder.ofNode)) if (at !== undefined) counts[at]++;
    return counts;
  }, [finder, search.matches]);

  const roles = new Map<number | undefined, string>();
  const touching = scene.edges.flatMap(([source, target, , tensor], at) => {
    if (tensor < 0 || (source !== current && target !== current)) return [];
    const role = target === current ? "producer" : "consumer";
    roles.set(target === current ? source : target, role);
    return <path class={`gi-${role}`} d={routePath(layout.routes[at], direction)} />;
  });
  roles.set(current, "selected");

  useLayoutEffect(() => {
    const made = new Viewport(frame.current!, world.current!, redraw);
    setViewport(made);
    return made.dispose;
  }, []);
  const framed = useRef<unknown>(null);
  useLayoutEffect(() => {
    if (!pictures) return;
    viewport!.reveal(current, framed.current === pictures);
    // A task queued from an animation frame runs once that frame is painted.
    if (!framed.current) requestAnimationFrame(() => setTimeout(onDrawn));
    framed.current = pictures;
  }, [pictures, current]);

  function choose(at: number | undefined) {
    const card = at === undefined ? undefined : scene.cards[at];
    session.select(card?.kind === "node" ? card.id : null);
    if (card && card.kind !== "node")
      session.inspect({
        kind: card.kind === "group" || card.kind === "removed" ? card.kind : "tensor",
        id: card.id,
      });
  }

  function open(at: number | undefined) {
    if (at !== undefined) session.enter(scene.cards[at]);
  }

  function leave() {
    const outer = scene.trail.at(-2);
    if (!outer) return;
    session.open(outer[0]);
    if (selected === null && scene.group !== scene.graph)
      session.inspect({ kind: "group", id: scene.group });
  }

  const openedByClick = useRef(false);
  function onClick(event: MouseEvent) {
    const [card, edge] = [numberAt(event, "card"), numberAt(event, "edge")];
    frame.current!.focus({ preventScroll: true });
    // The first click of two may have opened another picture under the pointer.
    if (event.detail > 1) return;
    openedByClick.current = numberAt(event, "opens") !== undefined;
    if (openedByClick.current) return open(card);
    choose(card);
    if (edge !== undefined) session.inspectEdge(scene.edges[edge]);
  }

  function onKeyDown(event: KeyboardEvent) {
    const { key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || !scene.cards.length) return;
    if (key in PANS && event.shiftKey) viewport!.panBy(...PANS[key]);
    else if (key in PANS)
      choose(
        current === undefined
          ? firstCard(scene)
          : (step(scene, direction, current, key) ?? current),
      );
    else if (key === "Home") choose(firstCard(scene));
    else if (key === "Enter") open(current);
    else if (key === "Backspace") leave();
    else if (key === "Escape") choose(undefined);
    else if (key === "+" || key === "=") viewport!.zoomBy(ZOOM_STEP);
    else if (key === "-") viewport!.zoomBy(1 / ZOOM_STEP);
    else if (key === "0") viewport!.fit();
    else return;
    event.preventDefault();
  }

  const tags = scene.cards.map((card, at) => {
    const found =
      card.kind === "group" && matches?.[at] ? `${count(matches[at])} found` : undefined;
    const [left, top, width] = layout.boxes[at];
    const text = found ?? swatches[at]?.text;
    return (
      text && (
        <div class="gi-tag" style={`left:${left + width - 2}px;top:${top - 16}px`}>
          {text}
        </div>
      )
    );
  });

  const pins = session.tabs.Notes?.figures[0]?.values.map(([node, text]) => {
    const at = finder.ofNode(node);
    return (
      at !== undefined && (
        <div
          class="gi-pin"
          data-card={at}
          title={`${text}`}
          style={`left:${layout.boxes[at][0] - 4}px;top:${layout.boxes[at][1] - 15}px`}
        >
          note
        </div>
      )
    );
  });

  return (
    <>
      <div
        ref={frame}
        class="gi-canvas"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: an application takes its own keys.
        tabIndex={0}
        role="application"
        aria-label={`Graph. ${HELP}`}
        data-direction={direction}
        onClick={onClick}
        onDblClick={(event) => openedByClick.current || open(numberAt(event, "card"))}
        onKeyDown={onKeyDown}
      >
        <div ref={world} class="gi-world">
          {pictures && (
            <div
              key={`${scene.group} ${scene.cards.length}`}
              class={classes(paint && "gi-painted", dims && "gi-lines")}
            >
              <Edges {...{ scene, layout, direction, drawnDepth }} />
              <svg
                class="gi-edges gi-touching"
                width={layout.width}
                height={layout.height}
                aria-hidden="true"
              >
                {touching}
              </svg>
              {!dims && <EdgeLabels {...{ scene, layout, direction, drawnDepth }} />}
              {scene.cards.map((card, at) => (
                <CardView
                  card={card}
                  at={at}
                  box={layout.boxes[at]}
                  colours={overview.colours}
                  role={roles.get(at)}
                  matches={matches?.[at]}
                  swatch={swatches[at]}
                  bare={scene.layouts.TB.boxes[at][1] > drawnDepth}
                  dims={dims?.[at]}
                  measure={measure!}
                />
              ))}
              {tags}
              {pins}
            </div>
          )}
        </div>
        <span ref={sample} class="gi-sample" />
      </div>
      {paint && <Legend paint={paint} />}
      <div class="gi-rail" data-direction={direction}>
        {viewport && pictures && <Minimap {...{ layout, direction, fills, viewport }} />}
        <div class="gi-zoom">
          <IconButton icon="plus" label="Zoom in" onClick={() => viewport!.zoomBy(ZOOM_STEP)} />
          <IconButton
            icon="minus"
            label="Zoom out"
            onClick={() => viewport!.zoomBy(1 / ZOOM_STEP)}
          />
          <IconButton icon="fit" label="Fit the graph" onClick={() => viewport!.fit()} />
          {pictures && <SaveMenu world={viewport!.world} layout={layout} name={overview.name} />}
          <button type="button" class="gi-help" aria-label="Keys">
            ?<span class="gi-floating">{HELP}</span>
          </button>
        </div>
      </div>
    </>
  );
}

/** The number in the nearest `data-` attribute of this name. */
function numberAt(event: Event, name: string): number | undefined {
  const value = (event.target as Element).closest<HTMLElement>(`[data-${name}]`)?.dataset[name];
  return value === undefined ? undefined : Number(value);
}
