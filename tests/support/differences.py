"""Finite differences in float64, as the judge of gradients."""

import numpy as np

import inspector
from inspector.ir import Storage
from inspector.ir.editing import edited, with_tensors
from inspector.ops.base.backward import BackwardContext, summed_to
from inspector.ops.base.context import as_tuple


def assert_slope(claimed, value_at, where):
    """`value_at(t)` is the function, a distance t along some direction.

    A long step may cross the kink of a ReLU, and a short one drowns in rounding, so several are
    tried. A wrong gradient agrees with none of them.
    """
    measured = []
    for step in (1e-7, 1e-10, 1e-5, 1e-9, 1e-6, 1e-8, 1e-11):
        measured.append((value_at(step) - value_at(-step)) / (2 * step))
        if abs(claimed - measured[-1]) <= 1e-5 * abs(claimed) + 1e-8:
            return
    raise AssertionError(f"{where}: the gradient gives {claimed}, and differences {measured}")


def check_op(op, *inputs, slots=None, seed=0):
    """Compares `op.backward` with the forward pass, in a random direction for each input."""
    rng = np.random.default_rng(seed)
    results = as_tuple(op.forward(*inputs))
    weights = [rng.normal(size=y.shape) if y.dtype.kind == "f" else None for y in results]
    if slots is None:
        slots = [at for at, x in enumerate(inputs) if x is not None and x.dtype.kind == "f"]
    with np.errstate(all="ignore"):
        shares = op.backward(BackwardContext(None, inputs, results, weights, frozenset(slots)))
    for slot in slots:
        direction = rng.normal(size=inputs[slot].shape)

        def value_at(t, slot=slot, direction=direction):
            moved = [x + t * direction if at == slot else x for at, x in enumerate(inputs)]
            pairs = zip(as_tuple(op.forward(*moved)), weights, strict=True)
            return sum((y * weight).sum() for y, weight in pairs if weight is not None)

        gradient = summed_to(np.asarray(shares[slot]), inputs[slot].shape)
        assert gradient.shape == inputs[slot].shape
        assert_slope((gradient * direction).sum(), value_at, (op, slot))


def in_float64(model):
    """Each weight moves a little, since rounded ones can land a value exactly on a kink."""

    def moved(values):
        return values * np.random.default_rng(0).uniform(
            1, 1 + 1e-6 * (values.size > 1), values.shape
        )

    def widened(tensor):
        if "float" not in tensor.type_name:
            return tensor
        stored = tensor.storage
        storage = stored and Storage(lambda: np.asarray(moved(stored.array)), stored.nbytes)
        return edited(tensor, dtype=np.dtype(np.float64), type_name="float64", storage=storage)

    return inspector.Model.of(with_tensors(model, widened))


def check_model(model, inputs, each=False, **settings):
    """The gradients of a squared error: of each input, and of each weight or of all at once."""
    model, rng = in_float64(model), np.random.default_rng(0)
    trace = model.run(inputs, **settings)
    scored = [t for t in trace.entry.outputs if t.dtype.kind == "f"]
    expected = {t: trace[t] + rng.normal(size=trace[t].shape) for t in scored}
    found = model.gradients(inputs, expected, loss="mse", reduction="sum", **settings)

    def loss(run):
        return sum(np.square(run[t] - y).mean() for t, y in expected.items())

    samples = round(found.loss / loss(trace))
    np.testing.assert_allclose(found.loss, samples * loss(trace), rtol=1e-12)
    weights = [t for t in found if t.is_constant]
    groups = [[t] for t in trace.entry.inputs if t in found]
    # A lone number may be an exponent, which must stay whole.
    groups += [[t] for t in weights] if each else [[t for t in weights if t.size > 1]]
    for group in groups:
        # Each tensor moves in proportion to its values, so that a small variance stays positive.
        moves = {
            t: rng.normal(size=trace[t].shape)
            * np.where(trace[t], np.minimum(abs(trace[t]), 1), each)
            for t in group
        }

        def value_at(distance, moves=moves):
            return samples * loss(
                trace.rerun({t: trace[t] + distance * d for t, d in moves.items()})
            )

        claimed = sum((found[t] * move).sum() for t, move in moves.items())
        assert_slope(claimed, value_at, group[0])
    return len(groups)
