/** The whole explorer: a toolbar, the graph over a drawer of tables, and the side panel. */

import { useRef, useState } from "preact/hooks";
import { useReply, Waiting } from "./asking";
import { Drawer, Tabs } from "./chrome/drawer";
import { keepKeys, useKeptFocus } from "./chrome/focus";
import { InputPicker, useRunner } from "./chrome/runner";
import { Toolbar } from "./chrome/toolbar";
import { classes } from "./format";
import { Canvas } from "./graph/canvas";
import { Details } from "./panel/details";
import { Explanation } from "./panel/explanation";
import type { Host, Overview } from "./protocol";
import { SessionContext, useNewSession, useRevision } from "./session";
import { usePageTheme } from "./theme";

export function Explorer({ host }: { host: Host }) {
  const root = useRef<HTMLDivElement>(null);
  const revision = useRevision(host);
  const pageTheme = usePageTheme(root);
  const asked = useReply(host, ["overview"]);
  const [drawn, setDrawn] = useState(false);
  const theme = host.get("theme");
  useKeptFocus(root);

  return (
    <section
      ref={root}
      aria-label="Model explorer"
      class="gi tex2jax_ignore mathjax_ignore"
      style={{ height: host.get("height") ? `${host.get("height")}px` : "100%" }}
      data-state={drawn ? "drawn" : "loading"}
      data-theme={theme === "auto" ? pageTheme : theme}
      data-lm-suppress-shortcuts="true"
      tabIndex={-1}
      onKeyDown={keepKeys}
    >
      {asked.reply ? (
        <Workspace
          {...{ host, revision, drawn }}
          overview={asked.reply.data}
          onDrawn={() => setDrawn(true)}
        />
      ) : (
        <Waiting host={host} asked={asked} />
      )}
    </section>
  );
}

interface WorkspaceProps {
  host: Host;
  overview: Overview;
  revision: number;
  drawn: boolean;
  onDrawn(): void;
}

function Workspace({ host, overview, revision, drawn, onDrawn }: WorkspaceProps) {
  const session = useNewSession(host, overview, revision, drawn);
  const runner = useRunner(session);
  const tab = host.get("tab");
  const isExplaining = session.explained.length > 0 && session.extras.run !== null;
  return (
    <SessionContext.Provider value={session}>
      <Toolbar runner={runner} />
      {runner.isOpen && <InputPicker runner={runner} />}
      <div
        class={classes("gi-body", tab && "gi-open", isExplaining && "gi-explaining")}
        {...runner.dropTarget}
      >
        <div class="gi-stage">
          {session.scene && <Canvas scene={session.scene} onDrawn={onDrawn} />}
          <Waiting host={host} asked={session.askedScene} />
          {host.address?.problem && (
            <p class="gi-notice" role="alert">
              {host.address.problem}
            </p>
          )}
        </div>
        <Tabs />
        {tab && <Drawer tab={tab} runner={runner} />}
        {isExplaining && <Explanation />}
        <Details />
      </div>
    </SessionContext.Provider>
  );
}
