"""Trains the weights of pointer.ini on drawn shapes, and saves some held-out examples.

python samples/make_pointer.py
"""

from pathlib import Path

import numpy as np

import inspector

DATA = Path(__file__).parent / "data"
SIDE, STAMP = 12, 5
HEADS = ("shape", "side")
STEPS, BATCH, RATE = 6000, 64, 0.2
EXAMPLES = 24


def stamps() -> np.ndarray:
    box, cross = np.ones((STAMP, STAMP)), np.zeros((STAMP, STAMP))
    box[1:-1, 1:-1] = 0
    cross[STAMP // 2] = cross[:, STAMP // 2] = 1
    return np.array([box, cross, np.eye(STAMP)[::-1]])


def draw(count: int, random: np.random.Generator) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The pictures and pointers, and the class numbers for each head."""
    shapes = np.arange(count) % 3
    corners = random.integers(SIDE - STAMP + 1, size=(count, 2))
    pictures = random.uniform(0, 0.1, (count, 1, SIDE, SIDE))
    for picture, stamp, (top, left) in zip(pictures, stamps()[shapes], corners, strict=True):
        picture[0, top : top + STAMP, left : left + STAMP] += 0.9 * stamp
    # A pointer is (x, y), each from -1 to 1 across the picture.
    pointers = random.uniform(-1, 1, (count, 1, 1, 2))
    centres = (corners[:, 1] + STAMP / 2) / SIDE * 2 - 1
    sides = (pointers[:, 0, 0, 0] > centres).astype(int)
    return [pictures.astype(np.float32), pointers.astype(np.float32)], [shapes, sides]


def train(
    weights: dict[str, np.ndarray],
    features: np.ndarray,
    labels: list[np.ndarray],
    random: np.random.Generator,
) -> None:
    """Gradient descent on the dense layers. The convolution is frozen."""
    for step in range(STEPS):
        rows = random.integers(len(features), size=BATCH)
        x = features[rows]
        hidden = np.maximum(x @ weights["hidden:weight"] + weights["hidden:bias"], 0)
        errors = {}
        for head, classes in zip(HEADS, labels, strict=True):
            logits = hidden @ weights[f"{head}:weight"] + weights[f"{head}:bias"]
            exps = np.exp(logits - logits.max(axis=1, keepdims=True))
            errors[head] = exps / exps.sum(axis=1, keepdims=True)
            errors[head][np.arange(BATCH), classes[rows]] -= 1
        back = sum(errors[head] @ weights[f"{head}:weight"].T for head in HEADS)
        errors["hidden"] = back * (hidden > 0)
        rate = RATE * (1 - step / STEPS) / BATCH
        for layer, error in errors.items():
            weights[f"{layer}:weight"] -= rate * (x if layer == "hidden" else hidden).T @ error
            weights[f"{layer}:bias"] -= rate * error.sum(axis=0)


def main() -> None:
    random = np.random.default_rng(0)
    (DATA / "pointer.bin").unlink(missing_ok=True)
    seeded = inspector.load(DATA / "pointer.ini")
    weights = {tensor.name: tensor.data.copy() for tensor in seeded.tensors if tensor.is_constant}
    inputs, labels = draw(6000, random)
    train(weights, seeded.run(inputs)["joined"][:, 0, 0], labels, random)
    (DATA / "pointer.bin").write_bytes(
        b"".join(w.astype("<f4").tobytes() for w in weights.values())
    )

    inputs, labels = draw(1000, random)
    outputs = inspector.load(DATA / "pointer.ini").run(inputs).outputs
    for head, classes in zip(HEADS, labels, strict=True):
        print(f"{head}: {np.mean(outputs[head][:, 0, 0].argmax(axis=1) == classes):.1%} held out")
    examples = {f"inputs_{at}": array[:EXAMPLES, None] for at, array in enumerate(inputs)}
    examples |= {f"labels_{at}": array[:EXAMPLES] for at, array in enumerate(labels)}
    np.savez_compressed(DATA / "pointer.npz", **examples)


if __name__ == "__main__":
    main()
