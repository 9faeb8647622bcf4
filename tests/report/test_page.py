"""What a report's page says, and what it keeps to itself."""

import onnx
import pytest
from PIL import Image

import inspector
from tests.support import graphs
from tests.support.reports import chain, command, replies_in


@pytest.fixture(scope="module")
def trace(digits):
    return digits.run(digits.example_inputs[0])


def whole_text(report):
    return report.read_text() + str(replies_in(report))


@pytest.mark.parametrize("name", inspector.samples())
def test_every_format_has_the_tabs(name, tmp_path):
    model = inspector.sample(name)
    report = model.report(tmp_path / "r.html", trace=model.run(model.example_inputs[0]))
    tabs = {query[1] for query in replies_in(report) if query[0] == "tab"}
    assert tabs == {"Cost", "Memory", "Checks"}
    assert "could not be" not in whole_text(report).lower()


def test_an_analysis_that_fails_leaves_the_rest(monkeypatch, tmp_path):
    def fail(*_):
        raise inspector.LimitError("too many buffers")

    monkeypatch.setattr("inspector.analysis.memory.memory_of", fail)
    report = chain("ABS").report(tmp_path / "r.html")
    assert "too many buffers" in report.read_text() and "0 MACs" in report.read_text()
    assert "too many buffers" in str(replies_in(report)["tab", "Memory"])


def test_a_report_says_whether_explanations_show_weights(digits, trace, tmp_path):
    def explained(**options):
        report = digits.report(tmp_path / "r.html", **options)
        asked = {query[1:] for query in replies_in(report) if query[0] == "explain"}
        elements = {each for each in asked if not str(each[-1]).startswith("channel")}
        assert {each[:-1] for each in asked - elements} <= elements
        assert ("No weight values" in report.read_text()) == (not elements)
        return elements

    usual = {(tensor.index, *at) for tensor, at in trace.representative_elements().values()}
    assert explained(trace=trace) == usual
    chosen = digits.nodes[0].outputs[0]
    assert explained(trace=trace, explain=[(chosen, 1)]) == usual | {(chosen.index, 0, 0, 0, 1)}
    assert explained(trace=trace, explain=False) == explained() == set()


def test_a_report_states_where_it_came_from_in_order(digits, trace, tmp_path):
    both = ("tflite-micro", "litert")
    comparison = inspector.compare(digits, digits, digits.example_inputs[:2], arithmetic=both)
    options = {"trace": trace, "comparison": comparison, "diff": inspector.diff(digits, digits)}
    text = digits.report(tmp_path / "r.html", **options).read_text()
    places = [text.index(f'id="{part}"') for part in "answer explorer cost run diff".split()]
    assert places == sorted(places)
    assert digits.origin.sha256() in text and inspector.__version__ in text
    assert "litert for the run; litert against tflite-micro for the comparison" in text


def test_the_authors_text_stays_text(tmp_path):
    model, hostile = inspector.load(graphs.with_hostile_names()), graphs.HOSTILE
    options = {"title": hostile, "notes": hostile, "node_notes": {0: hostile}}
    report = model.report(tmp_path / "r.html", target="tflite-micro", **options)
    assert "<img" not in report.read_text()


def test_no_path_of_a_weight_file_or_an_input_is_passed_on(digits, tmp_path):
    path = tmp_path / "model.onnx"
    source = onnx.load(digits.origin.path.with_name("digits.onnx"))
    onnx.save(source, path, save_as_external_data=True, location="gone.bin", size_threshold=99)
    (tmp_path / "gone.bin").unlink()
    text = whole_text(inspector.load(path).report(tmp_path / "r.html"))
    assert "gone.bin" in text and tmp_path.name not in text

    (photos := tmp_path / "photos").mkdir()
    Image.new("L", (30, 30)).save(photos / "a.png")
    trace = digits.run(photos / "a.png", scaling="0..1")
    comparison = inspector.compare(digits, digits, photos, scaling="0..1")
    assert tmp_path.name not in whole_text(comparison.report(tmp_path / "r.html", trace=trace))


def test_bad_settings_are_refused(digits, trace, tmp_path):
    for settings in (
        {"target": "npu"},
        {"budget": "lots"},
        {"tab": "Prices"},
        {"comparison": "yes"},
        {"diff": inspector.diff(digits, chain("ABS"))},
        {"node_notes": {99: "x"}},
        {"explain": [(0, 0)]},
        {"trace": trace, "explain": [3]},
        {"trace": trace, "explain": [(0, 10**6)]},
    ):
        with pytest.raises(inspector.InspectorError):
            digits.report(tmp_path / "r.html", **settings)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("compare sample:digits_float sample:digits_int8_faulty --in-float worst", "What if"),
        ("compare sample:digits_float sample:digits_int8_faulty", "Fault in node 2"),
        ("diff sample:digits_int8 sample:digits_int8_faulty", "0 added, 0 removed"),
        ("memory sample:digits_int8 --budget 1KiB", "Does not fit"),
        ("report sample:digits_int8 --note Hello --node-note 2=Slow", "<td>Slow"),
        ("report sample:digits_int8 --target tflite-micro --budget 1MiB", "AddConv2D"),
        ("report sample:digits_int8 --diff sample:digits_int8_faulty", 'id="diff"'),
    ],
)
def test_commands_write_reports(arguments, said, tmp_path):
    assert "Wrote" in command(*arguments.split(), "-o", tmp_path / "r.html")
    assert said in whole_text(tmp_path / "r.html")
