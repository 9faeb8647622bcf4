/** The switch between layers and the file as it is, and the choice among identical blocks. */

import { useSession } from "../session";

export function RawSwitch() {
  const { host, overview } = useSession();
  if (!overview.hasLayers) return null;
  return (
    <button
      type="button"
      class="gi-button"
      title="Show the file as it is, without layers, folding or ×N blocks"
      aria-pressed={host.get("raw")}
      onClick={() => host.set("raw", !host.get("raw"))}
    >
      All nodes
    </button>
  );
}

export function BlockChooser() {
  const { scene, select, open } = useSession();
  if (!scene?.blocks) return null;
  const { blocks, group } = scene;
  return (
    <select
      aria-label="Block"
      title="Choose among the identical blocks"
      value={group}
      onChange={(event) => {
        select(null);
        open(Number(event.currentTarget.value));
      }}
    >
      {blocks.map(([counterpart, label], at) => (
        <option
          value={counterpart}
        >{`${at + 1} of ${blocks.length}: ${label.replace(/ \(.*\)$/, "")}`}</option>
      ))}
    </select>
  );
}
