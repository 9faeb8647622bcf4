"""Writes a DALI pipeline that turns scans of digits into inputs for the digit model.

Needs `nvidia-dali-cuda120`, but no GPU:

    python samples/make_scans.py
"""

from pathlib import Path

import numpy as np
from nvidia.dali import Pipeline, fn, types
from nvidia.dali._utils import dali_trace

DATA = Path(__file__).parent / "data"
EXAMPLES = 10


def pipeline() -> Pipeline:
    with Pipeline(
        batch_size=EXAMPLES,
        num_threads=1,
        device_id=None,
        seed=0,
        output_dtype=[types.FLOAT, types.UINT8, types.INT32],
        output_ndim=[3, 3, 0],
    ) as made:
        scan = fn.external_source(name="scan", dtype=types.UINT8, layout="HWC")
        digit = fn.external_source(name="digit", dtype=types.INT64, ndim=0)
        thumbnail = fn.resize(scan, resize_shorter=28, name="thumbnail")
        # The model wants white on black, from 0 to 1.
        ink = types.Constant(255, types.UINT8) - thumbnail
        image = fn.crop_mirror_normalize(
            ink, crop=(28, 28), std=255, output_layout="HWC", name="image"
        )
        made.set_outputs(image, thumbnail, fn.cast(digit, dtype=types.INT32, name="label"))
    return made


def main() -> None:
    dali_trace.set_tracing(enabled=False)  # or each operator would hold this file's path
    (DATA / "scans.dali").write_bytes(pipeline().serialize())

    # Dark on white, twice the size, and with wide margins.
    digits = np.load(DATA / "digits.npz")
    ink = np.rint(digits["inputs"][:EXAMPLES] * 255).astype(np.uint8).repeat(2, 1).repeat(2, 2)
    scans = 255 - np.pad(ink, [(0, 0), (0, 0), (12, 12), (0, 0)])
    labels = digits["labels"][:EXAMPLES].astype(np.int64)
    np.savez_compressed(DATA / "scans.npz", inputs_0=scans, inputs_1=labels, labels=labels)


if __name__ == "__main__":
    main()
