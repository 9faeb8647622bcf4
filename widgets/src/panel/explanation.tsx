/** How one element was made. Its operands lead further back, and a channel's sum opens. */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useReply, Waiting } from "../asking";
import { IconButton } from "../chrome/icons";
import { type TensorElement, useCatalog, useSession } from "../session";
import {
  channelQuery,
  elementOf,
  makeOperandsReachable,
  OPERAND,
  onOperandKey,
  withLiveLinks,
} from "./operands";
import { Link } from "./parts";

interface Worked {
  element: TensorElement;
  html: string;
  /** Operands that a report explains only at other elements. */
  unlinked: number[];
}

export function Explanation() {
  const { host, revision, overview, extras, explained, setExplained, select, inspect } =
    useSession();
  const catalog = useCatalog();
  const element = explained.at(-1)!;
  const { tensor, index } = element;
  const asked = useReply(host, ["explain", tensor, ...index], revision);
  const panel = useRef<HTMLElement>(null);
  const [worked, setWorked] = useState<Worked>();

  useLayoutEffect(() => {
    if (!asked.reply || asked.pending || asked.error) return;
    const html = asked.reply.data;
    if (host.live) return setWorked({ element, html, unlinked: [] });
    let wanted = true;
    void withLiveLinks(html, element, host, overview).then(
      (pruned) => wanted && setWorked({ element, ...pruned }),
    );
    return () => {
      wanted = false;
    };
  }, [asked.reply, asked.pending]);
  useLayoutEffect(() => makeOperandsReachable(panel.current!), [worked, asked.error]);
  // Whoever opened it by keyboard goes on inside it.
  useLayoutEffect(() => {
    if (panel.current!.closest(".gi")!.querySelector(":focus-visible"))
      panel.current!.focus({ preventScroll: true });
  }, []);

  function follow(trail: TensorElement[]) {
    const { tensor } = trail.at(-1)!;
    const producer = catalog.producer(tensor);
    setExplained(trail);
    if (producer !== undefined) select(producer);
    else inspect({ kind: "tensor", id: tensor });
  }

  async function openChannel(channel: string) {
    const opened = panel.current!.querySelector("[data-opened]")!;
    const { data } = await host.ask(channelQuery(worked!.element, channel));
    opened.innerHTML = host.live
      ? data
      : (await withLiveLinks(data, worked!.element, host, overview)).html;
    for (const sum of panel.current!.querySelectorAll<HTMLElement>("[data-channel]"))
      sum.classList.toggle("mark", sum.dataset.channel === channel);
    makeOperandsReachable(panel.current!);
  }

  function onClick(event: MouseEvent) {
    const link = (event.target as Element).closest<HTMLElement>(OPERAND);
    if (link?.dataset.channel) void openChannel(link.dataset.channel);
    else if (link) follow([...explained, elementOf(link, overview)]);
  }

  function onChange(event: Event) {
    const field = event.target as HTMLInputElement;
    if (field.value && field.reportValidity()) void openChannel(`${field.valueAsNumber}`);
  }

  return (
    <aside
      ref={panel}
      tabIndex={-1}
      onKeyDown={({ key }) => key === "Escape" && setExplained([])}
      class="gi-details gi-explanation"
      data-panel="explanation"
      aria-label="Explanation"
    >
      <style>{extras.run!.styles}</style>
      <header>
        <h3>How it was made</h3>
        <span>
          {explained.length > 1 && (
            <IconButton
              icon="left"
              label="Back to the later element"
              onClick={() => follow(explained.slice(0, -1))}
            />
          )}
          <IconButton icon="close" label="Close the explanation" onClick={() => setExplained([])} />
        </span>
      </header>
      <Waiting host={host} asked={asked} />
      {asked.error ? (
        <Suggestions
          key={tensor}
          tensor={tensor}
          onChoose={(element) => setExplained([...explained.slice(0, -1), element])}
        />
      ) : (
        // Python has escaped the model's text.
        // biome-ignore lint/a11y/noStaticElementInteractions: the events come from its links.
        <div
          onClick={onClick}
          onKeyDown={onOperandKey}
          onChange={onChange}
          aria-busy={asked.pending}
          dangerouslySetInnerHTML={{ __html: worked?.html ?? "" }}
        />
      )}
      {!asked.error &&
        worked?.unlinked.map((operand) => (
          <Suggestions
            key={operand}
            tensor={operand}
            name={catalog.tensors[operand].name}
            onChoose={(chosen) => follow([...explained, chosen])}
          />
        ))}
    </aside>
  );
}

/** Elements worth explaining. In a report, they are the ones that it holds. */
export function Suggestions({
  tensor,
  name,
  onChoose,
}: {
  tensor: number;
  name?: string;
  onChoose(element: TensorElement): void;
}) {
  const { host, revision } = useSession();
  const indices = useReply(host, ["suggestions", tensor], revision).reply?.data ?? [];
  return indices.length ? (
    <p class="gi-suggestions">
      {name !== undefined && <span class="gi-muted gi-name">Further back, in {name}:</span>}
      {indices.map((index) => (
        <Link onClick={() => onChoose({ tensor, index })}>Explain [{index.join(", ")}]</Link>
      ))}
      {host.live && <span class="gi-muted">or click any element</span>}
    </p>
  ) : null;
}
