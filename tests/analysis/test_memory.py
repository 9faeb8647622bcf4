import json
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import inspector
from inspector.targets.micro.planner import BufferRequest, plan_offsets
from tests.support import graphs
from tests.support.arena import allocations
from tests.support.micro_cases import TYPES, one_op_models
from tests.support.tflite_builder import Graph, Op, T, build, const, single


def assert_matches_micro(content, name="", invoke=False):
    """The head is exact, and Micro starts in an arena of the estimated size."""
    memory = inspector.load(content).memory()
    head, tail = allocations(content, invoke=invoke)
    assert memory.planned == head, name
    assert tail <= memory.tail, name
    assert allocations(content, memory.arena), name


@st.composite
def tangles(draw, x=None):
    """Joins and sums of earlier tensors, so that sizes and lifetimes vary."""
    tensors = [x or T((draw(st.integers(1, 40)), 2))]
    ops, keep = [], {"keep_dims": True}
    for _ in range(draw(st.integers(1, 25))):
        a, b = draw(st.sampled_from(tensors)), draw(st.sampled_from(tensors))
        code = draw(st.sampled_from(["CONCATENATION", "ABS", "ADD_N", "MEAN"]))
        if code == "CONCATENATION" and a.shape[0] < 500:
            op = Op(code, [a, b], [T((a.shape[0] + b.shape[0], 2))], "ConcatenationOptions")
        elif code == "MEAN":
            op = Op(code, [a, const(np.int32([0]))], [T((1, 2))], "ReducerOptions", keep)
        else:
            op = Op("ABS", [a], [T(a.shape)]) if code != "ADD_N" else Op(code, [a, a], [T(a.shape)])
        ops.append(op)
        tensors += op.outputs
    outputs = draw(st.lists(st.sampled_from(tensors), min_size=1, max_size=3, unique=True))
    unused = [T((size,)) for size in draw(st.lists(st.integers(0, 99), max_size=2))]
    order = draw(st.permutations(tensors + unused))
    return Graph(ops, inputs=tensors[:1], outputs=outputs, first_tensors=order)


@given(tangles())
def test_generated_graphs_match_micro(graph):
    assert_matches_micro(build(graph))


@given(st.data(), st.sampled_from(["IF", "WHILE", "twice", "uncalled"]))
def test_called_graphs_match_micro(data, kind):
    def inner(result):
        graph = data.draw(tangles(T((9, 2))))
        graph.ops = [op for op in graph.ops if kind != "uncalled" or op.code == "ABS"]
        x = graph.inputs[0]
        graph.ops.append(Op("EQUAL" if result.dtype == "bool" else "MAXIMUM", [x, x], [result]))
        graph.outputs = [result]
        return graph

    main = data.draw(tangles(T((9, 2))))
    x, flag = main.inputs[0], const(np.array([True]))
    branches = {"then_subgraph_index": 1, "else_subgraph_index": 2}
    loop = {"cond_subgraph_index": 1, "body_subgraph_index": 2}
    for _ in range({"twice": 2, "uncalled": 0}.get(kind, 1)):
        call = Op("IF", [flag, x], [T((9, 2))], "IfOptions", branches)
        if kind == "WHILE":
            call = Op(kind, [x], [T((9, 2))], "WhileOptions", loop)
        main.ops.insert(data.draw(st.integers(0, len(main.ops))), call)
    first = inner(T((9, 2), "bool" if kind == "WHILE" else "float32"))
    assert_matches_micro(build(main, first, inner(T((9, 2)))))


@given(tangles(), st.data())
def test_offline_plans_match_micro(graph, data):
    count = len(inspector.load(build(graph)).tensors)
    choices = st.sampled_from([-1, -1, 0, 64, 400, 4096])
    offsets = data.draw(st.lists(choices, min_size=count, max_size=count))
    plan = np.int32([0, 0, count, *offsets]).tobytes()
    assert_matches_micro(build(graph, metadata={"OfflineMemoryAllocation": plan}))


@pytest.mark.parametrize("kind", TYPES)
def test_each_kernel_matches_micro_or_is_known_to_be_missing(kind):
    for name, content in one_op_models(kind).items():
        runs = allocations(content, 1 << 20, invoke=True) is not None
        assert inspector.load(content).memory("1MiB").fits is (runs or None), name
        if runs:
            assert_matches_micro(content, name)


def test_state_and_resource_variables_match_micro():
    handle, x, read = T((), "resource"), T((300,)), T((300,))
    ops = [
        Op("VAR_HANDLE", [], [handle], "VarHandleOptions", {"container": "", "shared_name": "v"}),
        Op("ASSIGN_VARIABLE", [handle, x], []),
        Op("READ_VARIABLE", [handle], [read]),
        Op("MAXIMUM", [read, T((300,), variable=True)], [T((300,))]),
    ]
    content = build(Graph(ops))
    assert_matches_micro(content)
    assert inspector.load(content).memory().state == 1200


def test_many_small_tensors_need_room_for_the_planner_itself():
    tensors = [T((1,)) for _ in range(300)]
    content = build(Graph([Op("ABS", [tensors[at]], [t]) for at, t in enumerate(tensors[1:])]))
    assert allocations(content, sum(allocations(content)) + 1000) is None
    assert_matches_micro(content)


def test_public_models_match_micro(models):
    matched = 0
    for path in sorted(models.glob("tflite/*/*.tflite")):
        content = path.read_bytes()
        if allocations(content) is None:
            assert inspector.load(content).memory("1GiB").fits is None, path.name
        elif inspector.load(content).memory().doubts:
            assert allocations(content, invoke=True) is None, path.name
        else:
            assert_matches_micro(content, path.name)
            matched += 1
    assert matched >= 40
    wake_words = inspector.load(models / "tflite/real/vww_96_int8.tflite").memory()
    assert (wake_words.live_peak, wake_words.planned) == (55296, 73728)


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(-1, 20), st.integers(0, 9)), max_size=60))
def test_offsets_are_those_of_a_plain_first_fit(drawn):
    requests = [BufferRequest(size, first, first + length) for size, first, length in drawn]
    expected, taken = {}, set()
    for at in sorted(range(len(requests)), key=lambda at: (-requests[at].size, -at)):
        size, first, last, _ = requests[at]
        for offset in range(1000):
            cells = {(t, offset + byte) for t in range(first, last + 1) for byte in range(size)}
            if taken.isdisjoint(cells):
                break
        expected[at] = offset
        taken |= cells
    assert dict(enumerate(plan_offsets(requests))) == expected


def test_the_three_figures_of_the_sample():
    model = inspector.sample("digits_int8")
    memory = model.memory()
    assert (memory.live_peak, memory.peak_node.index) == (3 * 3136, 4)
    assert (memory.planned, memory.weights) == (10976, 7608)
    assert_matches_micro(model.origin.path.read_bytes(), invoke=True)
    skip = memory[model.nodes[2]]
    assert (skip.size, skip.first, skip.last, skip.offset) == (3136, 3, 6, 6272)
    with pytest.raises(inspector.InspectorError, match="weight"):
        memory[model.nodes[0].inputs[1]]


def test_it_only_fits_with_room_for_the_tail():
    model = inspector.sample("digits_int8")
    head, arena = model.memory().planned, model.memory().arena
    verdicts = [model.memory(budget).fits for budget in (None, head - 1, head, arena - 1, arena)]
    assert verdicts == [None, False, None, None, True]


def test_scratch_space_that_is_not_modelled_is_named():
    memory = inspector.load(single("Mystery", [T((4,))], T((4,)))).memory("1MiB")
    assert (memory.planned, memory.at_least, memory.arena, memory.fits) == (32, True, None, None)
    assert "Scratch space is not modelled for Mystery" in str(memory)


def test_a_shape_that_the_file_leaves_out_never_fits():
    memory = inspector.load(single("ABS", [T((100,))], T(()))).memory("1MiB")
    assert (memory.live_peak, memory.planned, memory.fits) == (800, 416, None)


def test_each_entry_point_has_its_own_live_peak():
    entries = inspector.load(graphs.with_branches()).memory().to_dict()["entries"]
    assert [(e["name"], e["live_peak"]) for e in entries] == [("choose", 33), ("magnitude", 16)]


def test_the_chart_links_to_nodes():
    chart = ElementTree.fromstring(inspector.sample().memory("16KiB").chart())
    marks = {part.get("data-mark"): part for part in chart}
    assert marks["peak"].get("data-made-by") == "4" and "budget" in marks
    bars = [part.get("data-made-by") for part in chart if part.get("data-tensor")]
    assert sorted(int(node) for node in bars if node) == list(range(11))


def test_names_stay_text():
    memory = inspector.load(graphs.with_hostile_names()).memory(1)
    assert ElementTree.fromstring(memory.chart()).findall(".//img") == []
    assert "<img" not in memory._repr_html_()


def test_a_graph_with_no_nodes():
    x = T((5,))
    model = inspector.load(build(Graph([], inputs=[x], outputs=[x])))
    assert (model.memory().live_peak, model.memory().planned, model.cost().macs) == (20, 32, 0)
    assert "<svg" in model.memory(0)._repr_html_()


def test_the_command(command, tmp_path):
    chart = tmp_path / "chart.svg"
    printed = command("memory", "sample:digits_int8", "--budget", "8K", "--json", "-o", chart)
    assert json.loads(printed.out)["fits"] is False
    assert "budget 8.0 KiB" in chart.read_text()
    assert "256KiB" in command("memory", "sample:digits_int8", "--budget", "lots", status=2).err


def test_micro_plans_for_the_type_that_the_file_declares():
    x, between, y = (T((64,), kind, scale=0.5) for kind in ("int8", "float32", "int8"))
    sums = [Op("ADD", [x, x], [between], "AddOptions"), Op("ADD", [between, x], [y], "AddOptions")]
    content = build(Graph(sums))
    assert inspector.load(content).memory().planned == allocations(content)[0] == 64 * (1 + 4 + 1)
