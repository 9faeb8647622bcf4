"""Times `model.run` beside LiteRT's three kernel sets, all keeping every tensor, on one thread.

INSPECTOR_MODELS=... python benchmarks/run.py [part of a model's name ...]
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from threadpoolctl import threadpool_limits

import inspector

ROUNDS = 15
KERNEL_SETS = {
    "reference": OpResolverType.BUILTIN_REF,
    "optimized": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "XNNPACK": OpResolverType.AUTO,
}


def noise(tensor: inspector.Tensor, rng: np.random.Generator) -> np.ndarray:
    if tensor.dtype.kind == "f":
        return rng.uniform(-1, 1, tensor.shape).astype(tensor.dtype)
    return rng.integers(0, 100 if tensor.quantization else 2, tensor.shape).astype(tensor.dtype)


def litert(path: Path, kernels: str, inputs: list[np.ndarray]) -> Callable[[], None]:
    interpreter = Interpreter(
        str(path),
        experimental_op_resolver_type=KERNEL_SETS[kernels],
        # Asking XNNPACK to preserve tensors would turn it off.
        experimental_preserve_all_tensors=kernels != "XNNPACK",
        num_threads=1,
    )
    interpreter.allocate_tensors()
    indices = [detail["index"] for detail in interpreter.get_input_details()]

    def invoke() -> None:
        for index, array in zip(indices, inputs, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()

    invoke()
    return invoke


def milliseconds(work: Callable[[], object]) -> float:
    start = perf_counter()
    work()
    return 1000 * (perf_counter() - start)


def measure(path: Path) -> dict[str, float] | None:
    model = inspector.load(path)
    rng = np.random.default_rng(0)
    inputs = [noise(tensor, rng) for tensor in model.inputs]
    try:
        rivals = {kernels: litert(path, kernels, inputs) for kernels in KERNEL_SETS}
    except (RuntimeError, ValueError):
        return None
    first = milliseconds(lambda: model.run(inputs))
    # Taking turns spreads any disturbance over all of them.
    contenders = {"ours": lambda: model.run(inputs), **rivals}
    rounds = [
        {name: milliseconds(work) for name, work in contenders.items()} for _ in range(ROUNDS)
    ]
    return {name: min(times[name] for times in rounds) for name in contenders} | {"first": first}


def main() -> None:
    print(
        "| Model | Ours, ms | First run, ms | Reference, ms |", *(f"vs {k} |" for k in KERNEL_SETS)
    )
    print("|---" * 7 + "|")
    ratios: dict[str, list[float]] = {kernels: [] for kernels in KERNEL_SETS}
    for path in sorted(Path(os.environ["INSPECTOR_MODELS"], "tflite/real").glob("*.tflite")):
        wanted = any(part in path.name for part in sys.argv[1:] or [""])
        times = measure(path) if wanted else None
        if times is None or times["reference"] <= 1:
            continue
        for kernels, values in ratios.items():
            values.append(times[kernels] / times["ours"])
        cells = [f"{times[name]:.2f}" for name in ("ours", "first", "reference")]
        cells += [f"{values[-1]:.2f}x" for values in ratios.values()]
        print(f"| {path.stem} |", " | ".join(cells), "|", flush=True)
    means = (f"**{geometric_mean(values):.2f}x**" for values in ratios.values())
    print("| Geometric mean | | | |", " | ".join(means), "|")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
