import base64
import io
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image

import inspector
from inspector import InputError, convert_format, picture

MODEL = inspector.sample("digits_int8")
TRACE = MODEL.run(MODEL.example_inputs[0])


def cells(drawn):
    return re.findall(r"<i\b[^>]*>([^<]*)</i>", drawn._repr_html_())


def planes(drawn):
    found = re.findall(r'base64,([^"]*)', drawn._repr_html_())
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(each)))) for each in found]


def test_few_values_are_written_out_plane_by_plane_in_any_layout():
    nhwc = np.arange(12).reshape(1, 2, 3, 2)
    wanted = list(map(str, [*range(0, 12, 2), *range(1, 12, 2)]))
    assert cells(picture(nhwc)) == cells(picture(nhwc[0])) == wanted
    assert cells(picture(convert_format(nhwc, "NHWC", "NCHW"), layout="nchw")) == wanted
    assert cells(picture([1234.0, -2]) + picture(0.25)) == ["1234", "−2", "0.25"]
    assert re.findall(r'class="mark"[^>]*>(\d+)', picture(nhwc, mark=nhwc > 10)._repr_html_()) == [
        "11"
    ]


def test_feature_maps_show_real_values_on_one_scale():
    real = TRACE.real(MODEL.nodes[4])[0]
    drawn = np.stack(planes(picture(MODEL.nodes[4], TRACE)), 2).astype(int)
    signed = np.where(drawn[..., 0] > drawn[..., 2], -1, 1) * drawn[..., 3]
    np.testing.assert_allclose(signed, 255 * real / abs(real).max(), atol=0.51)
    assert len(cells(picture(MODEL.nodes[0].inputs[1]))) == 72


def test_images():
    (grey,) = planes(picture(MODEL.inputs[0], TRACE))
    np.testing.assert_array_equal(grey, TRACE.inputs[0][0, ..., 0].astype(int) + 128)
    colour = np.arange(4 * 5 * 3).reshape(4, 5, 3) * 255 // 59
    np.testing.assert_array_equal(planes(picture(colour, image=True)), [colour])
    first = picture(colour.transpose(2, 0, 1), layout="CHW", image=True)
    np.testing.assert_array_equal(planes(first), [colour])


def test_a_mark_on_a_map_is_outlined():
    html = picture(np.zeros((20, 20)), mark=(2, 5))._repr_html_()
    assert 'd="M5 2h1M5 3h1M5 2v1M6 2v1"' in html


def test_what_is_left_out_is_said():
    many, long = picture(np.ones((4, 4, 500))), picture(np.ones((3000, 2)))
    assert len(planes(many)) == 64 and "the first 64 of 500 planes" in many._repr_html_()
    assert "one row and column in 3" in long._repr_html_()
    assert "1 not finite" in repr(picture([1, np.nan]))


@pytest.mark.filterwarnings("error")
@given(
    arrays.arrays(
        st.sampled_from(["f2", "f4", "f8", "i1", "u1", "i8", "?"]),
        arrays.array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=5),
    ),
    st.booleans(),
)
def test_any_array_is_drawn(values, image):
    drawn = picture(values, title="<script>", image=image)
    assert "<script>" not in drawn._repr_html_()
    assert bool(cells(drawn) or planes(drawn)) == bool(values.size)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([MODEL.nodes[0]], {}, "Only a run"),
        ([["a"]], {}, "real numbers"),
        ([[1j]], {}, "real numbers"),
        ([np.eye(2), np.eye(2)], {}, "add their pictures"),
        ([np.eye(2)], {"layout": "NHWC"}, "4 axes"),
        ([np.eye(2)], {"layout": "XY"}, "one of"),
        ([np.eye(2)], {"mark": (5, 5)}, "does not fit"),
    ],
)
def test_mistakes_are_named(arguments, options, message):
    with pytest.raises(InputError, match=message):
        picture(*arguments, **options)
