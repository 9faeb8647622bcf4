"""A deep model in which most layers differ a little, so that they cannot be measured one by one."""

import numpy as np
import pytest

import inspector
from inspector.runtime.batches import BatchRunner

BLOCKS, WIDTH = 64, 8
SAMPLES = np.random.default_rng(0).normal(size=(4, WIDTH)).astype(np.float32)


def residual_model(changes):
    """Each block's weights are moved by its share in `changes`."""
    rng, x = np.random.default_rng(1), inspector.Input((WIDTH,))
    for change in changes:
        weights, shift = rng.normal(0, 0.02, (2, WIDTH, WIDTH))
        x = x + x.dense(WIDTH, weights=weights + change * shift)
    return inspector.build(x, seed=0)


@pytest.mark.parametrize("broken", [[3], [60], [5, 30, 55], [0, 17, 33, 49]])
def test_large_changes_stand_out_from_many_small_ones(broken):
    changes = np.full(BLOCKS, 0.02)
    changes[broken] = 2
    found = inspector.compare(residual_model(0 * changes), residual_model(changes), SAMPLES)
    assert {row.node.index for row in found.faults} >= {2 * block for block in broken}
    assert found.worst.node.index // 2 in broken


def test_the_search_stops_when_no_change_can_stand_out(monkeypatch):
    runs, run = [], BatchRunner.run
    monkeypatch.setattr(BatchRunner, "run", lambda *a, **k: runs.append(1) or run(*a, **k))
    changes = np.ones(3 * BLOCKS)
    found = inspector.compare(residual_model(0 * changes), residual_model(changes), SAMPLES)
    assert found.first_mismatch.node.index == 0
    assert not found.faults
    assert len(runs) < 20
