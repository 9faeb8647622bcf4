/** Colour scales that keep their order under colour blindness. */

export type Rgb = [red: number, green: number, blue: number];
export type Ramp = Rgb[];

/** Stops of viridis. */
export const SEQUENTIAL: Ramp = [
  [68, 1, 84],
  [59, 82, 139],
  [33, 145, 140],
  [94, 201, 98],
  [253, 231, 37],
];
/** For values with a sign: red is negative and blue is positive, as in explanations and lessons. */
export const SIGNED: Ramp = [
  [178, 32, 40],
  [240, 138, 128],
  [246, 246, 244],
  [122, 170, 236],
  [24, 84, 176],
];
/** For cards, where the large values should be the ones that stand out. */
export const HEAT: Ramp = [
  [255, 247, 214],
  [254, 205, 110],
  [246, 134, 56],
  [206, 55, 52],
  [118, 18, 78],
];
export const CATEGORIES = [
  "#0072b2",
  "#e69f00",
  "#009e73",
  "#cc79a7",
  "#56b4e9",
  "#d55e00",
  "#f0e442",
  "#777777",
];
export const NOT_FINITE: Rgb = [255, 0, 200];

export function along(ramp: Ramp, share: number): Rgb {
  if (Number.isNaN(share)) return NOT_FINITE;
  const position = Math.max(0, Math.min(1, share)) * (ramp.length - 1);
  const stop = Math.min(Math.floor(position), ramp.length - 2);
  const [from, to, rest] = [ramp[stop], ramp[stop + 1], position - stop];
  return from.map((channel, at) => Math.round(channel + (to[at] - channel) * rest)) as Rgb;
}

export const css = (colour: Rgb) => `rgb(${colour})`;
export const gradient = (ramp: Ramp) => `linear-gradient(90deg,${ramp.map(css)})`;
export const isDark = ([red, green, blue]: Rgb) => 0.299 * red + 0.587 * green + 0.114 * blue < 140;

/** The least and greatest finite value; 0 and 0 if there is none. */
export function finiteRange(values: Iterable<number>): [low: number, high: number] {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (!Number.isFinite(value)) continue;
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return low > high ? [0, 0] : [low, high];
}
