/** Keeps the keyboard in the explorer. In a notebook, a key that strays from it is a command. */

import type { RefObject } from "preact";
import { useLayoutEffect } from "preact/hooks";

const isUsable = (element: Element) =>
  element.getClientRects().length > 0 && !element.matches(":disabled");

/** Where the focus goes when its element is removed, hidden or disabled. */
function refuge(root: HTMLElement, panel: string | undefined): HTMLElement {
  const places = [...root.querySelectorAll<HTMLElement>("[data-panel][tabindex]")].filter(isUsable);
  const same = places.find(({ dataset }) => dataset.panel === panel);
  const beside = panel === "details" || panel === "explanation" ? places.at(-1) : undefined;
  return same ?? beside ?? root.querySelector<HTMLElement>(".gi-canvas") ?? root;
}

export function useKeptFocus(ref: RefObject<HTMLElement | null>) {
  useLayoutEffect(() => {
    const root = ref.current!;
    let held: Element;
    let panel: string | undefined;
    const changes = new MutationObserver(() => {
      if (!isUsable(held)) refuge(root, panel).focus({ preventScroll: true });
    });
    root.addEventListener("focusin", ({ target }) => {
      held = target as Element;
      panel = held.closest<HTMLElement>("[data-panel]")?.dataset.panel;
      changes.observe(root, { subtree: true, childList: true, attributeFilter: ["disabled"] });
    });
    // An element may lose the focus just before it is removed, so look once that has happened.
    root.addEventListener("focusout", () =>
      queueMicrotask(
        () => isUsable(held) && !root.matches(":focus-within") && changes.disconnect(),
      ),
    );
    // What can be dragged cancels the press that would have focused it.
    root.addEventListener(
      "pointerdown",
      () => root.matches(":focus-within") || root.focus({ preventScroll: true }),
      true,
    );
    return () => changes.disconnect();
  }, []);
}

/** The notebook ignores keys from inside the explorer, so Ctrl+S is pressed again outside. */
export function passSaveKey(event: KeyboardEvent, outside: EventTarget | null) {
  if (!outside || !(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "s") return;
  if (!outside.dispatchEvent(new KeyboardEvent(event.type, event))) event.preventDefault();
}

export function keepKeys(event: KeyboardEvent) {
  const root = event.currentTarget as HTMLElement;
  event.stopPropagation();
  if (event.ctrlKey || event.metaKey) passSaveKey(event, root.parentNode);
  else if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    root.querySelector<HTMLInputElement>(".gi-search input")?.select();
  }
}
