"""A model that takes blue first still has its pictures shown in their true colours."""

import base64
import io

import pytest
from PIL import Image

import inspector
from inspector.view.view import View
from inspector.widgets.running import Request, Runner
from tests.support.tflite_builder import T, single

RED = Image.new("RGB", (8, 8), (255, 0, 0))


@pytest.fixture
def model():
    fields = {"filter_height": 1, "filter_width": 1, "stride_h": 1, "stride_w": 1}
    content = single("MAX_POOL_2D", [T((1, 8, 8, 3))], T((1, 8, 8, 3)), "Pool2DOptions", **fields)
    return inspector.load(content, decoder=lambda trace: [])


@pytest.mark.parametrize("bgr", [False, True])
def test_the_answer_and_the_input_are_red(model, page, tmp_path, bgr):
    trace = model.run(RED, scaling="0..1", bgr=bgr)
    assert trace.answer.picture().getpixel((9, 9)) == (255, 0, 0)
    page.goto(trace.report(tmp_path / "run.html").as_uri())
    page.locator(".gi-card").filter(has_not_text="MAX_POOL_2D").first.click()
    canvas = "document.querySelector('.gi-picture canvas')?.getContext('2d')"
    page.wait_for_function(f"{canvas}?.getImageData(9, 9, 1, 1).data.join() === '255,0,0,255'")


def test_worst_samples_and_runs_from_the_page_keep_the_order(model, tmp_path):
    found = model.evaluate([RED], metric=lambda output, label: 1, scaling="0..1", bgr=True)
    runner = Runner(model.run, [found.trace().inputs[0]])
    request = Request(View(model, found.trace()), 0, "0..1")
    RED.save(tmp_path / "red.png")
    dropped = runner.on_file(request, "red.png", (tmp_path / "red.png").read_bytes())
    for view in (request.view, runner.on_example(request, 0), dropped):
        assert view.trace.inputs[0][0, 0, 0].tolist() == [0, 0, 1]
        assert view.trace.answer.picture().getpixel((9, 9)) == (255, 0, 0)
    url = runner.describe(request).examples[0].picture
    assert Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))).getpixel((0, 0))[0] == 255
