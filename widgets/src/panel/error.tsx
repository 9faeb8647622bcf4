/** A compared node: both models' values over its range, and its error by channel. */

import { along, css, HEAT } from "../colour";
import { clamp, count, rounded } from "../format";
import type { Histograms, LayerError } from "../protocol";
import { useSession } from "../session";
import { Part } from "./parts";

const HEIGHT = 48;
/** A channel with this SQNR or more has no bar, and one with 0 dB has a full one. */
const CLEAN_DB = 60;

/** A histogram counts only some of the values, so a third digit would be chance. */
const percent = (share: number) => `${rounded(100 * share, 2)}%`;

export function NodeError({ node }: { node: number }) {
  const tab = useSession().tabs.Comparison;
  const error = tab?.errors?.find((each) => each.node === node);
  if (!error) return null;
  const ends = tab!.figures.find(({ name }) => name === "own SQNR")!.ends!;
  return (
    <>
      {error.histograms && <BothHistograms histograms={error.histograms} />}
      {error.channels > 1 && <ChannelErrors error={error} ends={ends} />}
    </>
  );
}

function BothHistograms({ histograms }: { histograms: Histograms }) {
  const { low, high, reference, candidate, below, above, representable } = histograms;
  const tallest = Math.max(...reference, ...candidate) || 1;
  // Square roots keep the tails visible beside the spike that a ReLU makes at zero.
  const outline = (shares: number[]) =>
    `M0 ${HEIGHT}${shares.map((share) => `V${HEIGHT - (HEIGHT - 2) * Math.sqrt(share / tallest)}h1`).join("")}V${HEIGHT}`;
  const outside = Object.entries({ below, above }).filter(([, share]) => share >= 1e-4);
  return (
    <Part title="Values in both models">
      <svg
        class="gi-histogram"
        viewBox={`0 0 ${reference.length} ${HEIGHT}`}
        preserveAspectRatio="none"
        role="img"
        aria-label="Histograms of the reference and the candidate"
      >
        <path data-side="candidate" d={outline(candidate)} />
        <path data-side="reference" d={outline(reference)} />
      </svg>
      <div class="gi-axis">
        <span>{rounded(low)}</span>
        <span>{representable ? "representable range" : "the reference's range"} · √share</span>
        <span>{rounded(high)}</span>
      </div>
      <p class="gi-sides gi-muted">
        <i data-side="reference" /> reference <i data-side="candidate" /> candidate
      </p>
      {outside.map(([side, share]) => (
        <p>
          About {percent(share)} of the reference's values lie {side} this range.
        </p>
      ))}
    </Part>
  );
}

function ChannelErrors({ error, ends: [poor, sound] }: { error: LayerError; ends: number[] }) {
  const { bars, channels, channelsPerBar } = error;
  const levels = bars.map((decibels) => decibels ?? Infinity);
  const worst = levels.indexOf(Math.min(...levels));
  if (bars[worst] === null) return null;
  function describe(bar: number) {
    const first = bar * channelsPerBar;
    const last = Math.min(first + channelsPerBar, channels) - 1;
    const which = last > first ? `channels ${first}–${last}` : `channel ${first}`;
    return `${which}, ${bars[bar] === null ? "exact" : `${bars[bar]} dB`}`;
  }
  return (
    <Part title="Error by channel">
      <svg
        class="gi-histogram gi-channels"
        viewBox={`0 0 ${bars.length} ${HEIGHT}`}
        preserveAspectRatio="none"
        role="img"
        aria-label="Error by channel"
      >
        {levels.map((decibels, at) => {
          const height = HEIGHT * clamp(1 - decibels / CLEAN_DB, 0.02, 1);
          const fill = css(along(HEAT, (sound - decibels) / (sound - poor)));
          return (
            <rect x={at + 0.08} width={0.84} y={HEIGHT - height} {...{ height, fill }}>
              <title>{describe(at)}</title>
            </rect>
          );
        })}
      </svg>
      <div class="gi-axis">
        <span>0</span>
        <span>worst: {describe(worst)}</span>
        <span>{count(channels - 1)}</span>
      </div>
    </Part>
  );
}
