/** Under the graph: the node table, or a tab that Python supplied. */

import { useMemo } from "preact/hooks";
import { SectionView } from "../panel/parts";
import { useCatalog, useSession } from "../session";
import { Table, type TableData } from "./table";

/** Not a title that a panel can have. */
export const NODES_TAB = "";

export function Drawer({ tab }: { tab: string }) {
  const panel = useSession().extras.panels.find(({ title }) => title === tab);
  return (
    <div key={tab} class="gi-drawer" data-panel={panel ? tab : "nodes"}>
      {panel ? panel.sections.map((section) => <SectionView section={section} />) : <NodeTable />}
    </div>
  );
}

function NodeTable() {
  const { extras, overview, search } = useSession();
  const catalog = useCatalog();
  const data = useMemo((): TableData => {
    const nodes = search.matches ?? [...catalog.nodes.keys()];
    const overlays = extras.overlays.map(({ values }) => new Map(values));
    const several = overview.graphs.length > 1;
    const columns = [
      ...(several ? ["graph"] : []),
      "node",
      "op",
      "output",
      "weight bytes",
      ...extras.overlays.map(({ name, unit }) => (unit ? `${name} (${unit})` : name)),
      "name",
    ];
    const rows = nodes.map((node) => {
      const { name, outputs, foldedInto } = catalog.nodes[node];
      const weights = foldedInto === undefined ? catalog.inputs(node) : [];
      return [
        ...(several ? [catalog.graph(node)] : []),
        catalog.index(node),
        catalog.kind(node).op,
        outputs.map((tensor) => catalog.tensors[tensor].dims).join(", "),
        weights.reduce((sum, tensor) => sum + (catalog.tensors[tensor].bytes ?? 0), 0) || "",
        ...overlays.map((values) => values.get(node) ?? ""),
        name,
      ];
    });
    return { title: "Nodes", columns, rows, nodes };
  }, [catalog, extras, search.matches]);
  return <Table data={data} />;
}
