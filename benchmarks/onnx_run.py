"""Times `model.run` beside onnx.reference and ONNX Runtime, on one thread.

    INSPECTOR_MODELS=... python benchmarks/onnx_run.py [part of a model's name ...]

We and onnx.reference keep every tensor. ONNX Runtime runs as it is shipped: optimized, and giving
only the outputs. The MiniLM files are downloaded from Hugging Face.
"""

import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import geometric_mean
from timeit import timeit

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from onnx.reference import ReferenceEvaluator
from threadpoolctl import threadpool_limits

import inspector

ROUNDS = 5
TOKENS = 128
Feeds = dict[str, np.ndarray]


def cases() -> Iterator[tuple[str, str, Feeds]]:
    rng = np.random.default_rng(0)
    digits = inspector.sample("digits_onnx")
    yield "digits", str(digits.origin.path), {"image": digits.example_inputs[:1]}
    folder = Path(os.environ["INSPECTOR_MODELS"], "onnx")
    for name, shape in (
        ("ch_ppocr_mobile_v2.0_cls_infer", (1, 3, 48, 192)),
        ("ch_PP-OCRv4_det_infer", (1, 3, 320, 320)),
    ):
        yield name, str(folder / f"{name}.onnx"), {"x": rng.standard_normal(shape, np.float32)}
    ids = rng.integers(1000, 30000, (1, TOKENS))
    text = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    for name in ("model", "model_quantized"):
        path = hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx")
        yield f"MiniLM {name}", path, text


def contenders(path: str, feeds: Feeds) -> dict[str, Callable[[], object]]:
    model = inspector.load(path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(path, options)
    found: dict[str, Callable[[], object]] = {
        "ours": lambda: model.run(feeds, progress=False),
        "ONNX Runtime": lambda: session.run(None, feeds),
    }
    try:
        reference = ReferenceEvaluator(path)
    except (NotImplementedError, RuntimeError):
        return found  # It lacks some ops at some opsets.
    return found | {"reference": lambda: reference.run(None, feeds, intermediate=True)}


def main() -> None:
    rivals: dict[str, list[float]] = {"reference": [], "ONNX Runtime": []}
    print("| Model | Ours, ms | First run, ms |", *(f"vs {name} |" for name in rivals))
    print("|---" * 5 + "|")
    for name, path, feeds in cases():
        if not any(part in name for part in sys.argv[1:] or [""]):
            continue
        work = contenders(path, feeds)
        # Taking turns spreads any disturbance over all of them.
        rounds = [{key: timeit(run, number=1) for key, run in work.items()} for _ in range(ROUNDS)]
        best = {key: min(times[key] for times in rounds) for key in work}
        cells = [f"{1000 * seconds:.2f}" for seconds in (best["ours"], rounds[0]["ours"])]
        for rival, ratios in rivals.items():
            ratios += [best[rival] / best["ours"]] if rival in best else []
            cells.append(f"{ratios[-1]:.2f}x" if rival in best else "it cannot run this")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
    means = (f"**{geometric_mean(ratios):.2f}x**" if ratios else "" for ratios in rivals.values())
    print("| Geometric mean | | |", " | ".join(means), "|")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
