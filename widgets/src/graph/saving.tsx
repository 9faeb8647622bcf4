/** Saves the picture as it is drawn, with its colours and figures, but all of it. */

import { useState } from "preact/hooks";
import type { Layout } from "../protocol";

const PNG_PIXELS = 16_000_000;
const PNG_SIDE = 16_000;
const LEFT_OUT = ".gi-opener, .gi-touching";

function shape(tag: string, attributes: Record<string, string | number>, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes))
    element.setAttribute(name, `${typeof value === "number" ? +value.toFixed(2) : value}`);
  element.textContent = text;
  return element;
}

/** Slide programs do not know the notation that browsers give for mixed colours. */
function plainColours(): (colour: string) => string {
  const context = document.createElement("canvas").getContext("2d", { willReadFrequently: true })!;
  return (colour) => {
    context.clearRect(0, 0, 1, 1);
    context.fillStyle = colour;
    context.fillRect(0, 0, 1, 1);
    const [red, green, blue, alpha] = context.getImageData(0, 0, 1, 1).data;
    return alpha ? `rgb(${red},${green},${blue})` : "none";
  };
}

/** Copies the boxes, text and edges from where the browser has put them. */
function toSvg(world: HTMLElement, { width, height }: Layout): string {
  const plain = plainColours();
  const { left, top } = world.getBoundingClientRect();
  const svg = shape("svg", { width, height, viewBox: `0 0 ${width} ${height}` });
  svg.setAttribute("font-family", getComputedStyle(world).fontFamily);
  const paper = plain(getComputedStyle(world).getPropertyValue("--canvas"));
  svg.append(shape("rect", { width, height, fill: paper }));

  function copyText(node: Node, style: CSSStyleDeclaration, into: Element) {
    const range = new Range();
    range.selectNode(node);
    const box = range.getBoundingClientRect();
    const place = { x: box.left - left, y: box.top - top + 0.8 * box.height };
    const font = { "font-size": style.fontSize, "font-weight": style.fontWeight };
    // The length holds the text to its place in whatever font the picture is shown with.
    const length = { textLength: box.width, lengthAdjust: "spacingAndGlyphs" };
    const attributes = { ...place, ...font, ...length, fill: plain(style.color) };
    into.append(shape("text", attributes, node.textContent!));
  }

  function copy(element: Element, into: Element) {
    if (element.matches(LEFT_OUT)) return;
    const style = getComputedStyle(element);
    if (element instanceof SVGPathElement) {
      const pen = { stroke: plain(style.stroke), "stroke-dasharray": style.strokeDasharray };
      into.append(shape("path", { d: element.getAttribute("d")!, fill: "none", ...pen }));
      return;
    }
    const group = element.matches(".gi-card")
      ? into.appendChild(shape("g", { opacity: style.opacity }))
      : into;
    const box = element.getBoundingClientRect();
    const place = { x: box.left - left, y: box.top - top, width: box.width, height: box.height };
    const rounded = element.matches(".gi-head") ? element.parentElement! : element;
    const outline = { ...place, rx: getComputedStyle(rounded).borderTopLeftRadius };
    const fill = plain(style.backgroundColor);
    if (fill !== "none") group.append(shape("rect", { ...outline, fill }));
    for (const child of element.childNodes) {
      if (child instanceof Element) copy(child, group);
      else if (child.textContent!.trim()) copyText(child, style, group);
    }
    if (style.borderTopStyle === "none") return;
    const dashes = style.borderTopStyle === "dashed" ? "3 2" : "none";
    const pen = { stroke: plain(style.borderTopColor), "stroke-dasharray": dashes };
    group.append(shape("rect", { ...outline, fill: "none", ...pen }));
  }

  copy(world, svg);
  // XML has no way to hold control characters, and names from a file may.
  return new XMLSerializer().serializeToString(svg).replace(/[\p{Cc}\p{Cs}\ufffe\uffff]/gu, " ");
}

async function toPng(svg: string, { width, height }: Layout): Promise<Blob> {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  await image.decode();
  const limit = Math.sqrt(PNG_PIXELS / (width * height));
  const scale = Math.min(2, limit, PNG_SIDE / Math.max(width, height));
  const canvas = new OffscreenCanvas(Math.ceil(scale * width), Math.ceil(scale * height));
  canvas.getContext("2d")!.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}

async function save(world: HTMLElement, layout: Layout, name: string, kind: string) {
  world.classList.add("gi-saving");
  const svg = toSvg(world, layout);
  world.classList.remove("gi-saving");
  const file =
    kind === "PNG" ? await toPng(svg, layout) : new Blob([svg], { type: "image/svg+xml" });
  const link = document.createElement("a");
  link.href = URL.createObjectURL(file);
  link.download = `${name.replace(/\.\w+$/, "")}.${kind.toLowerCase()}`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export function SaveMenu(props: { world: HTMLElement; layout: Layout; name: string }) {
  const [isOpen, setOpen] = useState(false);
  function close(menu: Element) {
    menu.querySelector("button")!.focus();
    setOpen(false);
  }
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the events come from its buttons.
    <div
      class="gi-save"
      onKeyDown={(event) => event.key === "Escape" && close(event.currentTarget)}
      onFocusOut={({ currentTarget, relatedTarget }) =>
        relatedTarget && !currentTarget.contains(relatedTarget as Node) && setOpen(false)
      }
    >
      <button
        type="button"
        class="gi-button"
        title="Save the picture"
        aria-label="Save the picture"
        aria-expanded={isOpen}
        onClick={() => setOpen(!isOpen)}
      >
        <svg class="gi-icon" viewBox="0 0 16 16" aria-hidden="true">
          <path d="M8 2v8M4.5 6.5L8 10l3.5-3.5M2.5 11v3h11v-3" />
        </svg>
      </button>
      {isOpen && (
        <div class="gi-floating">
          {["SVG", "PNG"].map((kind) => (
            <button
              type="button"
              class="gi-button"
              onClick={({ currentTarget }) => {
                close(currentTarget.closest(".gi-save")!);
                save(props.world, props.layout, props.name, kind);
              }}
            >
              Save as {kind}
            </button>
          ))}
        </div>
      )}
    </div>
  );
}
