"""Times the way from a model's path to a drawn graph in Chromium, beside Netron.

    python benchmarks/draw.py [MODEL...]

A model is a path, or the start of a name in the table, such as `kokoro` or `vww`. Without any, it
takes those in $INSPECTOR_MODELS/tflite/real, three from Hugging Face, and generated graphs.

Python is warm and the browser's tab is open. The widget runs in real JupyterLab, timed from running
its cell; the report is timed from `load`, through writing the file, to its first picture; Netron
from `netron.start`. Each figure is the least of several tries, taken in turns.
"""

import argparse
import logging
import os
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import netron
from huggingface_hub import hf_hub_download

import inspector

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from tests.support import browser as support  # noqa: E402
from tests.support.graphs import KINDS, generated, with_own_weights  # noqa: E402

NETRON_DRAWN = "body.default .graph-node"
NETRON_SECONDS = 60
SAMPLE = ROOT / "samples/data/digits_int8.tflite"
ON_HUB = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}
# A try must not gain from what the one before has worked out, such as its layout. Caches with no
# bound hold only what a warm process has anyway: schemas and templates.
FORGET = """
import functools, gc
for cached in gc.get_objects():
    if type(cached) is functools._lru_cache_wrapper and cached.cache_info().maxsize:
        if cached.__module__.startswith("inspector"):
            cached.cache_clear()
"""

# Watching from inside the page adds no polling delay, and needs no eval, which Netron disables.
WATCH = """(selector) => {
    window.drawnAt = new Promise((resolve) => {
        const watcher = new MutationObserver(() => {
            if (!document.querySelector(selector)) return;
            watcher.disconnect();
            resolve(Date.now() / 1000);
        });
        watcher.observe(document, { subtree: true, childList: true, attributes: true });
    });
}"""
PAN = """async () => {
    const canvas = document.querySelector(".gi-canvas"), times = [];
    const send = (target, type, y) =>
        target.dispatchEvent(new MouseEvent(type, { bubbles: true, view: window, clientY: y }));
    send(canvas, "mousedown", 0);
    for (let frame = 0; frame <= 60; frame++) {
        times.push(await new Promise(requestAnimationFrame));
        send(window, "mousemove", -25 * frame);
    }
    send(window, "mouseup", 0);
    return 60000 / (times[60] - times[0]);
}"""


def drawn_at(page, seconds):
    """When the page was drawn, by the clock that `time.time` reads; None if it takes too long."""
    race = f"Promise.race([drawnAt, new Promise((end) => setTimeout(end, {1000 * seconds}))])"
    session = page.context.new_cdp_session(page)
    reply = session.send("Runtime.evaluate", {"expression": race, "awaitPromise": True})
    return reply["result"].get("value")


def watching_page(browser, selector):
    page = browser.new_page(viewport=support.VIEWPORT)
    page.add_init_script(f"({WATCH})({selector!r})")
    page.wait_for_timeout(300)  # Let the new tab's process finish starting.
    return page


def time_netron(browser, path):
    page, port = watching_page(browser, NETRON_DRAWN), support.free_port()
    address = f"http://127.0.0.1:{port}"
    page.context.add_cookies(
        [{"name": "consent", "value": str(int(time.time() * 1000)), "url": address}]
    )
    page.on("dialog", lambda dialog: dialog.accept())
    start = time.time()
    netron.start(str(path), ("127.0.0.1", port), browse=False)
    page.goto(address, wait_until="commit")
    end = drawn_at(page, NETRON_SECONDS)
    page.close()
    netron.stop()
    return end - start if end else float("inf")


def time_report(browser, path, folder):
    page = watching_page(browser, support.DRAWN)
    exec(FORGET, {})
    start = time.time()
    # With room for everything, so that the largest graphs leave no work out.
    report = inspector.load(path).report(folder / "report.html", max_bytes=50_000_000)
    page.goto(report.as_uri(), wait_until="commit")
    seconds = drawn_at(page, 120) - start
    page.close()
    return seconds


def time_widget(notebook, path):
    notebook.run(0, f"import inspector{FORGET}")
    notebook.page.evaluate(WATCH, support.DRAWN)
    notebook.page.wait_for_timeout(300)
    start = time.time()
    output = notebook.start(0, f"inspector.load({str(path)!r})")
    end = drawn_at(notebook.page, 60)
    if end is None:
        sys.exit(f"The widget was not drawn. Its cell says: {output.inner_text()}")
    notebook.run(0, "import ipywidgets; ipywidgets.Widget.close_all(); Out.clear()")
    return end - start


def pan_rate(browser, report):
    """Frames a second while dragging the innermost group around the middle node."""
    page = browser.new_page(viewport=support.VIEWPORT)
    page.goto(report)
    page.locator(".gi-node[aria-current]").wait_for()
    page.wait_for_timeout(300)
    rate = page.evaluate(PAN)
    page.close()
    return rate


def write_generated(folder, kind, nodes, named):
    path = folder / f"{kind}_{nodes}_{'named' if named else 'unnamed'}.tflite"
    path.write_bytes(generated(kind, nodes, named))
    return path


def write_with_own_weights(folder, dtype):
    path = folder / f"own_weights_{dtype}.tflite"
    path.write_bytes(with_own_weights(2_000, dtype))
    return path


def from_hub(folder, name):
    """The cache holds links to files without an ending, and Netron needs a real file with one."""
    return Path(shutil.copy(hf_hub_download(*ON_HUB[name]), folder / f"{name}.onnx"))


def chosen_paths(wanted, folder):
    public = Path(os.environ.get("INSPECTOR_MODELS", folder), "tflite/real")
    known = {path.stem: path.resolve for path in [SAMPLE, *sorted(public.glob("*.tflite"))]}
    known |= {name: partial(from_hub, folder, name) for name in ON_HUB}
    for kind, nodes in [*((kind, 2_000) for kind in KINDS), ("residual", 5_000)]:
        known[f"{kind}_{nodes}"] = partial(write_generated, folder, kind, nodes, True)
    for dtype in ("float32", "int8"):
        known[f"own_weights_{dtype}"] = partial(write_with_own_weights, folder, dtype)
    paths = []
    for text in wanted or [""]:
        if Path(text).is_file():
            paths.append(Path(text).resolve())
        elif named := [get() for name, get in known.items() if name.startswith(text)]:
            paths += named
        else:
            sys.exit(f"{text!r} is not a file, nor one of: {', '.join(known)}.")
    return paths


def beside_netron(browser, notebook, paths, folder, tries):
    print("| Model | Nodes | Netron, s | Widget, s | Sooner | Report, s | Sooner |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for path in paths:
        nodes = len(inspector.load(path).nodes)
        peer, widget, report = [], [], []
        for _ in range(tries):
            if min(peer, default=0) < NETRON_SECONDS:
                peer.append(time_netron(browser, path))
            widget.append(time_widget(notebook, path))
            report.append(time_report(browser, path, folder))
        ours = " | ".join(
            f"{min(own):.2f} | {min(peer) / min(own):.1f}x" for own in (widget, report)
        )
        print(f"| {path.stem} | {nodes:,} | {min(peer):.2f} | {ours} |", flush=True)


def scaling(browser, notebook, folder, tries):
    print("\n| Graph | Widget, s: 5k | 50k | Cost | Report, s: 5k | 50k | Cost | Pan, fps |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for kind, named in ((kind, named) for kind in KINDS for named in (True, False)):
        paths = [write_generated(folder, kind, nodes, named) for nodes in (5_000, 50_000)]
        cells = []
        for timer in (
            lambda p: time_widget(notebook, p),
            lambda p: time_report(browser, p, folder),
        ):
            small, large = (min(timer(path) for _ in range(tries)) for path in paths)
            cells.append(f"{small:.2f} | {large:.2f} | {large / small:.1f}x")
        rate = pan_rate(browser, (folder / "report.html").as_uri() + "#node=25000")
        name = f"{kind}, {'named' if named else 'unnamed'}"
        print(f"| {name} | {' | '.join(cells)} | {rate:.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("models", nargs="*")
    parser.add_argument("--tries", type=int, default=3)
    parser.add_argument("--only", choices=["netron", "scaling"], help="just one of the tables")
    options = parser.parse_args()
    logging.disable(logging.INFO)  # Netron announces each start and stop.
    with (
        tempfile.TemporaryDirectory() as name,
        support.jupyter(folder := Path(name)) as jupyter,
        support.chromium() as browser,
    ):
        notebook = jupyter.open(browser.new_page(viewport=support.VIEWPORT), [""])
        paths = [] if options.only == "scaling" else chosen_paths(options.models, folder)
        for sample in (SAMPLE, *SAMPLE.parent.glob("*.onnx")):
            time_netron(browser, sample)
            time_widget(notebook, sample)
            time_report(browser, sample, folder)
        if options.only != "scaling":
            beside_netron(browser, notebook, paths, folder, options.tries)
        if options.only != "netron" and not options.models:
            scaling(browser, notebook, folder, options.tries)


if __name__ == "__main__":
    main()
