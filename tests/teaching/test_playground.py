import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector import InputError, playground

IMAGE = np.random.default_rng(0).integers(-9, 10, (6, 9))
CLAMPS = {"NONE": (-np.inf, np.inf), "RELU": (0, np.inf), "RELU6": (0, 6)}


def html(play):
    return play._repr_mimebundle_()["text/html"]


def marked(play):
    """The outlined cells of the input, then that of the output."""
    found = re.findall(r'<i class="[^"]*mark[^>]*>([^<]*)', html(play))
    return [float(text.replace("−", "-").replace("·", "nan")) for text in found]


@given(
    op=st.sampled_from(["conv", "max_pool", "average_pool"]),
    size=st.integers(1, 3),
    stride=st.integers(1, 4),
    dilation=st.integers(1, 2),
    padding=st.sampled_from(["VALID", "SAME", 1, 2]),
    fused=st.sampled_from(list(CLAMPS)),
    position=st.integers(0, 200),
)
def test_the_outlined_window_makes_the_outlined_output(op, size, position, fused, **settings):
    play = playground(op, IMAGE, filter=size, fused=fused, pattern="ones", **settings)
    if play.output is None:
        assert op != "conv" and "wholly on the padding" in html(play)
        return
    play.controls["position"].value = position = position % play.output.size
    *window, shown = marked(play)
    combine = {"conv": np.sum, "max_pool": np.nanmax, "average_pool": np.nanmean}[op]
    assert len(window) == size**2
    assert play.output.flat[position] == pytest.approx(np.clip(combine(window), *CLAMPS[fused]))
    assert shown == pytest.approx(play.output.flat[position], rel=0.01)
    formulas = re.findall(r"⌊\((\d+) \+ (\d+) \+ (\d+) − (\d+)\) ÷ (\d+)⌋ \+ 1 = (\d+)", html(play))
    for dim, numbers in zip(play.output.shape, formulas, strict=True):
        side, before, after, span, stride, result = map(int, numbers)
        assert (side + before + after - span) // stride + 1 == result == dim


def test_the_controls_change_the_output_and_recover_from_none():
    play = playground(image=IMAGE, filter=2)
    across = np.diff(IMAGE, axis=1)
    np.testing.assert_array_equal(play.output, across[1:] + across[:-1])
    play.controls["position"].value = play.output.size - 1
    play.controls["stride"].value = 3
    assert play.output.shape == (2, 3) and play.controls["position"].value == 5
    play.controls["filter"].value = play.controls["dilation"].value = 3
    assert play.output is None and play.controls["position"].disabled
    assert "spans 7×7, but the input with its padding is only 6×9" in html(play)
    play.controls["padding"].value = "SAME"
    assert play.output.shape == (2, 3) and not play.controls["position"].disabled


@pytest.mark.parametrize(
    "settings",
    [{"op": "dense"}, {"stride": 0}, {"padding": 9}, {"image": np.eye(40)}, {"image": "seven"}],
)
def test_settings_out_of_reach_are_refused(settings):
    with pytest.raises(InputError, match=r"must be|2-D array"):
        playground(**settings)
