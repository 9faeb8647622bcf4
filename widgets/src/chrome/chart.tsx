/** The lifetime chart. A bar selects the node that wrote it; a selected node lights its bars. */

import { useLayoutEffect, useRef } from "preact/hooks";
import type { Tab } from "../protocol";
import { useCatalog, useSession } from "../session";

export function Chart({ chart: { svg, steps } }: { chart: NonNullable<Tab["chart"]> }) {
  const { overview, selected, select, inspect } = useSession();
  const catalog = useCatalog();
  const holder = useRef<HTMLDivElement>(null);

  function numbers({ dataset: { graph, madeBy, tensor } }: SVGElement) {
    const { firstNode, firstTensor } = overview.graphs[Number(graph)];
    return {
      node: madeBy ? firstNode + Number(madeBy) : undefined,
      tensor: tensor ? firstTensor + Number(tensor) : undefined,
    };
  }

  useLayoutEffect(() => {
    const read = selected === null ? [] : catalog.inputs(selected);
    for (const bar of holder.current!.querySelectorAll<SVGElement>(
      "[data-graph]:not([data-mark])",
    )) {
      const { node, tensor } = numbers(bar);
      bar.setAttribute(
        "class",
        node === selected
          ? "gi-written"
          : read.includes(tensor!)
            ? "gi-read"
            : selected === null
              ? ""
              : "gi-dim",
      );
    }
    const cursor = holder.current!.querySelector<SVGElement>('[data-mark="cursor"]')!;
    const step = selected === null ? null : steps[selected];
    cursor.style.cssText =
      step === null ? "display:none" : `translate:${step * Number(cursor.dataset.pitch)}px`;
  }, [svg, selected]);

  function onClick(event: MouseEvent) {
    const bar = (event.target as Element).closest<SVGElement>("[data-graph]");
    if (!bar) return;
    const { node, tensor } = numbers(bar);
    if (node !== undefined) select(node);
    else inspect({ kind: "tensor", id: tensor! });
  }

  // Python has escaped the model's text.
  return (
    // biome-ignore lint/a11y: a shortcut for the pointer; keys select the same nodes in the graph.
    <div
      ref={holder}
      class="gi-chart"
      onClick={onClick}
      dangerouslySetInnerHTML={{ __html: svg }}
    />
  );
}
