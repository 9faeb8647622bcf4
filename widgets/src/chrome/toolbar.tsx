/** Where you are, search, and the switches. */

import { count } from "../format";
import { useSession } from "../session";
import { Icon, IconButton } from "./icons";
import { BlockChooser, RawSwitch } from "./layers";
import type { Runner } from "./runner";

export function Toolbar({ runner }: { runner: Runner }) {
  const { host, extras } = useSession();
  const names = [
    ...extras.overlays.map(({ name }) => name),
    ...extras.tabs.flatMap(({ overlays }) => overlays),
  ];
  const options = (some: string[]) =>
    some.map((name) => <option value={name}>Colour: {name}</option>);
  const sideways = host.get("direction") === "LR";
  return (
    <div class="gi-toolbar">
      <Breadcrumbs />
      <div class="gi-controls">
        <BlockChooser />
        <Search />
        <select
          aria-label="Colour by"
          value={names.includes(host.get("overlay")) ? host.get("overlay") : ""}
          onChange={(event) => host.set("overlay", event.currentTarget.value)}
        >
          <option value="">Colour: op family</option>
          {options(extras.overlays.map(({ name }) => name))}
          {extras.tabs.map(
            ({ title, overlays }) =>
              overlays.length > 0 && <optgroup label={title}>{options(overlays)}</optgroup>,
          )}
        </select>
        <div class="gi-switches">
          {host.live && (
            <IconButton
              icon="run"
              label="Run on an input"
              text="Run"
              pressed={runner.isOpen}
              onClick={() => runner.setOpen(!runner.isOpen)}
            />
          )}
          <RawSwitch />
          <IconButton
            icon="constants"
            label="Show constants"
            pressed={host.get("constants")}
            onClick={() => host.set("constants", !host.get("constants"))}
          />
          <IconButton
            icon="sideways"
            label="Left to right"
            pressed={sideways}
            onClick={() => host.set("direction", sideways ? "TB" : "LR")}
          />
          {document.fullscreenEnabled && (
            <IconButton icon="expand" label="Full screen" onClick={toggleFullScreen} />
          )}
        </div>
      </div>
    </div>
  );
}

function toggleFullScreen(event: MouseEvent) {
  if (document.fullscreenElement) void document.exitFullscreen();
  else void (event.target as Element).closest(".gi")!.requestFullscreen();
}

function Breadcrumbs() {
  const { overview, scene, open } = useSession();
  const { graphs, name } = overview;
  const [root, ...below] = scene?.trail ?? [[0, ""]];
  const crumb = (group: number, label: string) => (
    <button
      type="button"
      class="gi-crumb"
      title={label}
      aria-current={group === scene?.group ? "location" : undefined}
      onClick={() => open(group)}
    >
      {label}
    </button>
  );
  return (
    <nav class="gi-breadcrumbs" aria-label="Breadcrumbs">
      {crumb(0, name)}
      {(root[0] ? [root, ...below] : below).map(([group, label]) => (
        <span>
          <Icon name="right" />
          {crumb(group, label)}
        </span>
      ))}
      {graphs.length > 1 && (
        <select
          aria-label="Graph"
          value={scene?.graph ?? 0}
          onChange={(event) => open(Number(event.currentTarget.value))}
        >
          {graphs.map(({ label }, graph) => (
            <option value={graph}>
              {graph}: {label}
            </option>
          ))}
        </select>
      )}
    </nav>
  );
}

function Search() {
  const { host, search, selected, select } = useSession();
  const matches = search.matches ?? [];
  const position = selected === null ? -1 : matches.indexOf(selected);

  function go(forward: boolean) {
    const next = forward
      ? (matches.find((node) => node > (selected ?? -1)) ?? matches[0])
      : (matches.findLast((node) => node < (selected ?? Infinity)) ?? matches.at(-1));
    if (next !== undefined) select(next);
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.key === "Enter") go(!event.shiftKey);
    if (event.key !== "Escape") return;
    host.set("search", "");
    (event.target as Element).closest(".gi")!.querySelector<HTMLElement>(".gi-canvas")?.focus();
  }

  // Formatting the first number loads locale data, which the first picture can do without.
  const tally = () =>
    position < 0
      ? `${count(matches.length)} found`
      : `${count(position + 1)} of ${count(matches.length)}`;
  return (
    <search class="gi-search">
      <Icon name="search" />
      <input
        type="search"
        placeholder="Op, name, argument, shape"
        aria-label="Search"
        aria-invalid={search.invalid}
        spellcheck={false}
        value={host.get("search")}
        onInput={(event) => host.set("search", event.currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      <output>{search.invalid ? "bad regex" : search.matches && tally()}</output>
      {matches.length > 0 && [
        <IconButton icon="up" label="Previous match" onClick={() => go(false)} />,
        <IconButton icon="down" label="Next match" onClick={() => go(true)} />,
      ]}
      <button
        type="button"
        class="gi-button"
        title="Regular expression"
        aria-label="Regular expression"
        aria-pressed={search.isRegex}
        onClick={() => search.setRegex(!search.isRegex)}
      >
        .*
      </button>
    </search>
  );
}
