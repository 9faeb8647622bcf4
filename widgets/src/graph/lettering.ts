/** Measures text in the font that the page really uses. */

import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

/** A text's width in pixels. */
export type Measure = (text: string, size: number, weight?: number) => number;

/** Large, because at small sizes some browsers round each letter to whole pixels. */
const SIZE = 200;

function measureIn(family: string): Measure {
  const context = document.createElement("canvas").getContext("2d")!;
  const known = new Map<string, number>();
  let font = "";
  return (text, size, weight = 400) => {
    const key = `${weight} ${text}`;
    if (!known.has(key)) {
      const wanted = `${weight} ${SIZE}px ${family}`;
      if (font !== wanted) context.font = font = wanted;
      known.set(key, context.measureText(text).width / SIZE);
    }
    return size * known.get(key)!;
  };
}

/** `sample` holds some hidden text, whose width changes when a font loads or is swapped. */
export function useMeasure(sample: RefObject<HTMLElement | null>): Measure | undefined {
  const [font, setFont] = useState<{ measure: Measure }>();
  useLayoutEffect(() => {
    const element = sample.current!;
    let width: number | undefined;
    function check() {
      if (width === element.offsetWidth || (width && !element.offsetWidth)) return;
      width = element.offsetWidth;
      setFont({ measure: measureIn(getComputedStyle(element).fontFamily) });
    }
    check();
    const resizes = new ResizeObserver(check);
    resizes.observe(element);
    return () => resizes.disconnect();
  }, []);
  return font?.measure;
}
