/** Puts an explorer into an element, with its own styles. */

import { render } from "preact";
import { Explorer } from "./explorer";
import type { Host } from "./protocol";

declare const STYLES: string;

export function mount(element: HTMLElement, host: Host): () => void {
  // Some hosts put widgets where the page's styles do not reach.
  render([<style>{STYLES}</style>, <Explorer host={host} />], element);
  return () => render(null, element);
}
