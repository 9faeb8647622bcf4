/** Runs the model from the page, on an example or on a dropped file. */

import { useState } from "preact/hooks";
import { useReply, Waiting } from "../asking";
import { bytes, classes } from "../format";
import { type Session, useSession } from "../session";
import { IconButton } from "./icons";

/** Jupyter drops the connection on a message of about 10 MB. */
const LARGEST_FILE = 8 << 20;

/** A file is read at once, as the browser refuses to read one that has changed since. */
type Input = { name: string } & ({ example: number } | { content: Promise<ArrayBuffer> });
type Status = { pending: boolean; error?: string; question?: string | null; isDone?: boolean };
type Attempt = { graph: number; input: Input; status: Status };

export type Runner = ReturnType<typeof useRunner>;

/** The graph on show if a run can start there, or else the one that was run last. */
function graphToRun({ overview, scene, extras }: Session): number {
  const shown = scene?.graph ?? 0;
  const isEntry = shown === 0 || overview.signatures.some(({ graph }) => graph === shown);
  return isEntry ? shown : (extras.run?.graph ?? 0);
}

async function read(file: File): Promise<ArrayBuffer> {
  if (file.size <= LARGEST_FILE) return file.arrayBuffer();
  throw new Error(
    `${file.name} is ${bytes(file.size)}; the page can send ${bytes(LARGEST_FILE)}. Pass its path to model.run.`,
  );
}

export function useRunner(session: Session) {
  const { host } = session;
  const graph = graphToRun(session);
  const [isOpen, setOpen] = useState(false);
  const [latest, setLatest] = useState<Partial<Attempt>>({});
  const [scaling, setScaling] = useState("");
  const { input: chosen, status } = latest.graph === graph ? latest : {};

  async function ask(input: Input, how: string | null) {
    if ("example" in input) return host.ask(["run example", graph, input.example, how]);
    return host.ask(["run file", graph, input.name, how], [await input.content]);
  }

  /** Leaves the picker closed, unless there is something to say. */
  async function runQuietly(input: Input, how = scaling) {
    const started = { graph, input, status: { pending: true } };
    setLatest(started);
    const status = await ask(input, how || null).then(
      ({ data }): Status => ({ pending: false, question: data, isDone: !data }),
      ({ message }: Error): Status => ({ pending: false, error: message }),
    );
    setLatest((now) => (now === started ? { ...started, status } : now));
    if (!status.isDone) setOpen(true);
  }

  function run(input: Input, how = scaling) {
    setOpen(true);
    return runQuietly(input, how);
  }

  const runFile = (file: File) => run({ name: file.name, content: read(file) });

  function takeFile(event: DragEvent) {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.type === "drop") void runFile(event.dataTransfer.files[0]);
  }

  function rescale(how: string) {
    setScaling(how);
    if (chosen) void run(chosen, how);
  }

  const dropTarget = host.live ? { onDragOver: takeFile, onDrop: takeFile } : {};
  return {
    isOpen,
    setOpen,
    graph,
    status,
    chosen,
    scaling,
    rescale,
    run,
    runQuietly,
    runFile,
    dropTarget,
  };
}

export function InputPicker({ runner }: { runner: Runner }) {
  const { host } = useSession();
  const { chosen, status } = runner;
  const asked = useReply(host, ["inputs", runner.graph]);
  const inputs = asked.reply?.data;

  function chooseFile(field: HTMLInputElement) {
    if (field.files?.[0]) void runner.runFile(field.files[0]);
    // Or choosing the same path again would be no change.
    field.value = "";
  }

  return (
    <section
      {...runner.dropTarget}
      aria-label="Run the model"
      class="gi-picker"
      data-panel="inputs"
      tabIndex={-1}
      onKeyDown={({ key }) => key === "Escape" && runner.setOpen(false)}
    >
      <IconButton icon="close" label="Close" onClick={() => runner.setOpen(false)} />
      <div class="gi-examples">
        {inputs?.examples.map(({ label, picture }, at) => (
          <button
            type="button"
            class={classes(!picture && "gi-button")}
            title={label}
            aria-label={label}
            aria-pressed={!!chosen && "example" in chosen && chosen.example === at}
            onClick={() => runner.run({ name: label, example: at })}
          >
            {picture ? <img src={picture} alt="" /> : at}
          </button>
        ))}
      </div>
      <Signature graph={runner.graph} />
      <label class="gi-drop">
        Drop or choose {inputs?.takesImage ? "an image, " : "an "}.npy or .npz
        <input type="file" onChange={(event) => chooseFile(event.currentTarget)} />
      </label>
      {status?.question && (
        <p class="gi-notice" role="status">
          {status.question}
        </p>
      )}
      {(inputs?.takesImage || status?.question || runner.scaling) && (
        <select
          aria-label="Pixel scaling"
          value={runner.scaling}
          onChange={(event) => runner.rescale(event.currentTarget.value)}
        >
          <option value="">
            {status?.question ? "Choose a scaling…" : "Scale pixels as the model says"}
          </option>
          {inputs?.scalings.map((name) => (
            <option value={name}>Scale pixels: {name}</option>
          ))}
        </select>
      )}
      {status?.isDone && <output class="gi-muted">Ran on {chosen!.name}.</output>}
      <Waiting host={host} asked={status ?? asked} />
    </section>
  );
}

/** Which signature will run, where there is a choice, and the inputs that it takes. */
function Signature({ graph }: { graph: number }) {
  const { overview, catalog, open } = useSession();
  const entryOf = (at: number) => overview.signatures.find((each) => each.graph === at);
  const entries = new Set([0, ...overview.signatures.map((each) => each.graph)]);
  const { inputs } = entryOf(graph) ?? overview.graphs[graph];
  const described = inputs.map(([name, id]) => `${name} ${catalog?.tensors[id].dims ?? ""}`);
  return (
    <>
      {entries.size > 1 && (
        <select
          aria-label="Signature"
          value={graph}
          onChange={(event) => open(Number(event.currentTarget.value))}
        >
          {[...entries].map((at) => (
            <option value={at}>{entryOf(at)?.name ?? overview.graphs[at].label}</option>
          ))}
        </select>
      )}
      <p class="gi-muted gi-takes">Takes {described.join(", ") || "no inputs"}</p>
    </>
  );
}
