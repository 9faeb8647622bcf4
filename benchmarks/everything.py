"""Times every public call and command on three sizes of model, each in a fresh process.

    python benchmarks/everything.py [name ...]

A cell is the time and the process's peak resident memory. A call's time leaves out loading the
model, and is that of its first use after one on a tiny model, which pays for the imports.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from types import SimpleNamespace

import numpy as np

import inspector

BLOCKS = {"tiny": 1, "small": 4, "large": 160, "ten times larger": 1600}
CALLS: dict[str, Callable[[SimpleNamespace], object]] = {
    "load": lambda given: inspector.load(given.path),
    "summary": lambda given: str(given.model.summary()),
    "show": lambda given: given.model.show(),
    "run": lambda given: given.model.run(given.x),
    "cost": lambda given: str(given.model.cost()),
    "memory": lambda given: str(given.model.memory()),
    "check": lambda given: str(given.model.check()),
    "compare": lambda given: str(inspector.compare(given.model, given.other, [given.x] * 2)),
    "diff": lambda given: str(inspector.diff(given.model, given.other)),
    "explain": lambda given: str(given.trace.explain(given.model.nodes[-5], 0)),
    "gradients": lambda given: given.model.gradients(given.x, given.y, loss="mse"),
    "train": lambda given: given.model.train(given.x, given.y, steps=2, **TRAINING),
    "report": lambda given: given.model.report(given.path.with_suffix(".html")),
    "to_svg": lambda given: given.model.to_svg(),
}
TRAINING = {
    "loss": "mse",
    "reduction": "sum",
    "optimizer": "sgd",
    "learning_rate": 1e-6,
    "batch_size": 1,
}
COMMANDS = {
    "summary": "{model}",
    "run": "{model} {input}",
    "cost": "{model}",
    "memory": "{model}",
    "check": "{model}",
    "compare": "{model} {other} {input}",
    "diff": "{model} {other}",
    "report": "{model} -o {model}.html",
    "export": "{model} -o {model}.svg",
}


def write_model(path: Path, blocks: int, seed: int) -> None:
    """Residual blocks of three nodes and about 20 KB of weights each."""
    rng = np.random.default_rng(seed)
    x = inspector.Input((16, 16, 3)).conv(64, 3, padding="same", activation="relu")
    for _ in range(blocks):
        inner = x.depthwise_conv(3, padding="same", activation="relu6")
        x = x + inner.conv(64, 1, weights=rng.normal(0, 0.002, (64, 64)))
    origin = inspector.build(x.global_average_pool().dense(10).softmax(), seed=0).origin
    path.write_bytes(origin.read(0, origin.size))


def time_call(name: str, path: Path) -> float:
    given = SimpleNamespace(path=path, model=inspector.load(path))
    given.x, given.y = np.load(path.with_name("input.npy")), np.eye(1, 10, dtype=np.float32)
    if name in ("compare", "diff"):
        given.other = inspector.load(path.with_suffix(".other"))
    if name == "explain":
        given.trace = given.model.run(given.x)
    start = perf_counter()
    CALLS[name](given)
    return perf_counter() - start


def in_process(*arguments: object, reports_time: bool = False) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    with tempfile.TemporaryFile() as output:
        start = perf_counter()
        child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=output)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = perf_counter() - start
        if status:
            raise SystemExit(f"{arguments} failed")
        output.seek(0)
        return float(output.read().split()[-1]) if reports_time else seconds, usage.ru_maxrss / 1024


def print_row(name: str, cells: list[tuple[float, float]]) -> None:
    texts = [f"{seconds:.3f} s, {megabytes:.0f} MB" for seconds, megabytes in cells]
    growth = f"{cells[-1][0] / cells[-2][0]:.1f}x" if len(cells) > 1 else ""
    print(f"| {name} |", " | ".join([*texts, *[""] * (3 - len(cells)), growth]), "|", flush=True)


def main(folder: Path, wanted: list[str]) -> None:
    np.save(folder / "input.npy", np.random.default_rng(0).random((1, 16, 16, 3), np.float32))
    paths = [folder / f"{blocks}.tflite" for blocks in BLOCKS.values()]
    # Built elsewhere: a child's peak memory starts from its parent's.
    in_process(__file__, "--write", folder)
    paths = paths[1:]
    titles = [f"{3 * int(p.stem) + 4:,} nodes, {p.stat().st_size / 1e6:.1f} MB" for p in paths]
    print("| |", " | ".join(titles), "| Growth |\n" + "|---" * 5 + "|")
    for module in ("numpy", "inspector"):
        print_row(
            f"`import {module}`", [min(in_process("-c", f"import {module}") for _ in range(5))]
        )
    for name in (name for name in CALLS if name in wanted or not wanted):
        cells = [in_process(__file__, "--call", name, path, reports_time=True) for path in paths]
        print_row(f"`{name}()`", cells)
    for name in (name for name in COMMANDS if name in wanted or not wanted):
        cells = []
        for path in paths:
            files = {
                "model": path,
                "other": path.with_suffix(".other"),
                "input": folder / "input.npy",
            }
            words = [word.format(**files) for word in COMMANDS[name].split()]
            cells.append(in_process("-m", "inspector", name, *words))
        print_row(f"`inspector {name}`", cells)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--write", folder]:
            for blocks in BLOCKS.values():
                write_model(Path(folder, f"{blocks}.tflite"), blocks, seed=0)
                write_model(Path(folder, f"{blocks}.other"), blocks, seed=1)
        case ["--call", name, path]:
            time_call(name, Path(path).with_stem(str(BLOCKS["tiny"])))
            print(time_call(name, Path(path)))
        case wanted:
            with tempfile.TemporaryDirectory() as folder:
                main(Path(folder), wanted)
