// Finds elements as Playwright's locators do. driven_page.py sends this with each of its scripts.

const TAGS = {
  button: "button",
  link: "a[href]",
  img: "img",
  row: "tr",
  columnheader: "th",
  gridcell: "[role=grid] td",
  searchbox: "input[type=search]",
  spinbutton: "input[type=number]",
};

const textOf = (element) => element.textContent.replace(/\s+/g, " ").trim();
const labelOf = (element) => element.ariaLabel ?? (element.labels?.[0] && textOf(element.labels[0]));
const nameOf = (element) => labelOf(element) ?? element.alt ?? (textOf(element) || element.title);
const holds = (text, wanted, exact) =>
  exact ? text === wanted : text?.toLowerCase().includes(wanted.toLowerCase());
const inside = (roots, css) => [...new Set(roots.flatMap((root) => [...root.querySelectorAll(css)]))];

function isVisible(element) {
  const { width, height } = element.getBoundingClientRect();
  return width > 0 && height > 0 && getComputedStyle(element).visibility === "visible";
}

const STEPS = {
  css: inside,
  nth: (found, at) => found.slice(at, at + 1),
  having: (found, text, isWanted) => found.filter((each) => holds(textOf(each), text) === isWanted),
  label: (found, text, exact) => inside(found, "*").filter((e) => holds(labelOf(e), text, exact)),
  role: (found, role, name, exact) =>
    inside(found, `[role=${role}], :is(${TAGS[role] ?? ""}):not([role])`).filter(
      (each) => isVisible(each) && holds(nameOf(each), name, exact),
    ),
  text(found, text, exact) {
    const all = inside(found, ":not(script, style)").filter((e) => holds(textOf(e), text, exact));
    return all.filter((outer) => !all.some((inner) => inner.parentElement === outer));
  },
};

const find = (steps) =>
  steps.reduce((found, [step, ...rest]) => STEPS[step](found, ...rest), [document]);

/** The share of an element that no scrolling or clipping hides. */
const shareInView = (element) =>
  new Promise((resolve) => {
    const observer = new IntersectionObserver(([entry]) => {
      observer.disconnect();
      resolve(entry.intersectionRatio);
    });
    observer.observe(element);
  });

const isAt = (element, point) => element.contains(document.elementFromPoint(...point));

/** Where to point at an element. Nothing, while it is moving, covered or out of view. */
async function aim(element, position) {
  const place = () => {
    const { x, y, width, height } = element.getClientRects()[0] ?? {};
    return [x + (position?.x ?? width / 2), y + (position?.y ?? height / 2)].map(Math.floor);
  };
  if (document.getAnimations().length) return null;
  const before = place();
  await shareInView(element);
  const point = place();
  if (!element.isConnected || !isVisible(element) || `${point}` !== `${before}`) return null;
  if (isAt(element, point)) return point;
  element.scrollIntoView({ block: "center", inline: "center" });
  return null;
}
