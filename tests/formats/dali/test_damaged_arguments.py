"""What a pipeline tells before a run, where its arguments make no sense."""

import random

import numpy as np
import pytest

from inspector.formats.dali.loader import inference
from inspector.formats.dali.loader.inference import Facts, output_facts

NAMES = """axis ndim resize_x resize_y crop_h crop_w axis_name axis_names new_axis_names layout
    output_layout expression_desc axes perm shape size crop real_constants integer_constants
    argument_inputs dtype output_type fdata idata rel_shape src_dims transpose_layout mode at_0
    lo_1 max_size pad_output out_of_bounds_policy""".split()
VALUES = [
    *(0, 1, -1, 2**62, 2.5, float("nan"), float("inf"), True, "", "HWC", "C", "FLOAT"),
    *((), (0,), (2, 0, 1), (1.5, 2.0), ("a", 1), ((1, 2), 3), ((), ()), "add(&0 $0:int32)"),
]
INPUTS = [Facts(), Facts(np.dtype("uint8"), (4, -1, 3), "HWC"), Facts(np.dtype("int32"), (2,))]


@pytest.mark.parametrize("op", sorted(inference._RULES))
def test_any_arguments_give_facts_that_hold_together(op):
    draw = random.Random(op)
    for _ in range(1500):
        arguments = {name: draw.choice(VALUES) for name in draw.sample(NAMES, draw.randint(0, 4))}
        (facts,) = output_facts(op, arguments, draw.choices(INPUTS, k=draw.choice([0, 1, 1, 2])), 1)
        assert len(facts.axes) in (0, len(facts.shape or ()))


@pytest.mark.parametrize("bug", [TypeError, AttributeError])
def test_a_bug_in_a_rule_is_seen(monkeypatch, bug):
    def rule(arguments, x):
        raise bug

    monkeypatch.setitem(inference._RULES, "Copy", rule)
    with pytest.raises(bug):
        output_facts("Copy", {}, [Facts()], 1)
