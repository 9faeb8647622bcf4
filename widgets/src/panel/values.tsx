/** What a weight or a traced tensor holds: a picture, statistics, and the exact values. */

import { useMemo, useState } from "preact/hooks";
import { useReply, Waiting } from "../asking";
import { IconButton } from "../chrome/icons";
import { clamp, count, rounded } from "../format";
import type { Classes, Planes, Triple } from "../protocol";
import { useSession } from "../session";
import { Grid } from "./grid";
import { StatisticsView } from "./histogram";
import { indexOf, Page } from "./page";
import { Picture } from "./picture";

export function TensorValues({ id }: { id: number }) {
  const { host, revision, extras, catalog } = useSession();
  const [wanted, setPlace] = useState<Triple>([0, 0, 0]);
  const [hovered, setHovered] = useState<Triple>();
  const [dequantized, setDequantized] = useState(true);

  const askedPlanes = useReply(host, ["planes", id], revision);
  const planes = askedPlanes.reply?.data;
  const isEmpty = planes?.extent.includes(0);
  // A new run may have given the tensor another shape.
  const place = wanted.map((at, axis) => (planes ? clamp(at, 0, planes.extent[axis] - 1) : 0)) as Triple;
  const position = place.map((at, axis) => (planes ? Math.floor(at / planes.pageSize[axis]) : 0));
  const askedPage = useReply(host, isEmpty ? null : ["page", id, ...position], revision);
  const page = useMemo(() => askedPage.reply && new Page(askedPage.reply), [askedPage.reply]);
  // Asked last, since it reads the whole tensor and a kernel answers in order.
  const askedStatistics = useReply(host, ["statistics", id], revision);
  const { stored, real } = askedStatistics.reply?.data ?? {};
  const statistics = (dequantized && real) || stored;
  const classes = extras.run?.classes.find(([tensor]) => tensor === id)?.[1];
  const pointed = hovered ?? place;

  if (isEmpty) return <p class="gi-muted">It has no elements.</p>;
  return (
    <div class="gi-values">
      {planes && (planes.shape.join("×") || "scalar") !== catalog!.tensors[id].dims && <p class="gi-muted">In this run: {planes.shape.join("×") || "scalar"}</p>}
      {classes && <TopClasses classes={classes} />}
      {planes && page && planes.picture !== "none" && (
        <>
          <Picture {...{ planes, page, place }} onHover={setHovered} onPick={setPlace} />
          <Pager {...{ planes, page, setPlace }} />
        </>
      )}
      {planes && page?.holds(pointed) && (
        <output class="gi-readout">
          <span class="gi-muted">[{indexOf(planes, pointed).join(", ")}]</span> <b>{page.exact(pointed, true)}</b>
          {page.isQuantized && <span class="gi-muted"> stored as {page.exact(pointed, false)}</span>}
        </output>
      )}
      {(real || page?.isQuantized) && (
        <div class="gi-tabs gi-segmented">
          {[true, false].map((mode) => (
            <button type="button" class="gi-button" aria-pressed={mode === dequantized} onClick={() => setDequantized(mode)}>
              {mode ? "dequantized" : "stored"}
            </button>
          ))}
        </div>
      )}
      {statistics && <StatisticsView statistics={statistics} />}
      {planes && page && <Grid {...{ planes, page, place, setPlace, dequantized }} onHover={setHovered} />}
      <Waiting host={host} asked={askedPage.pending || askedPage.error ? askedPage : askedStatistics} />
    </div>
  );
}

/** Steps through a tensor that is larger than one picture. */
function Pager({ planes, page, setPlace }: { planes: Planes; page: Page; setPlace(place: Triple): void }) {
  return (
    <>
      {["planes", "rows", "columns"].map((name, axis) => {
        const [first, size, whole] = [page.start[axis], page.size[axis], planes.extent[axis]];
        const go = (to: number) => setPlace(page.start.with(axis, to) as Triple);
        return size < whole && (
          <div class="gi-pager">
            <span>{name} {count(first)}–{count(first + size - 1)} of {count(whole)}</span>
            <IconButton icon="left" label={`Previous ${name}`} disabled={!first} onClick={() => go(first - planes.pageSize[axis])} />
            <IconButton icon="right" label={`Next ${name}`} disabled={first + size >= whole} onClick={() => go(first + size)} />
          </div>
        );
      })}
    </>
  );
}

export function TopClasses({ classes }: { classes: Classes }) {
  const full = Math.max(1, ...classes.map(([, score]) => score ?? 0));
  return (
    <ol class="gi-classes" aria-label="Top classes">
      {classes.map(([name, score]) => (
        <li>
          <span title={name}>{name}</span>
          <span><i style={{ width: `${(100 * Math.max(0, score ?? 0)) / full}%` }} /></span>
          <span>{score === null ? "not finite" : rounded(score, 3)}</span>
        </li>
      ))}
    </ol>
  );
}
