"""Steering a run: until, keep, replace, state, called graphs and failures."""

import tracemalloc

import numpy as np
import pytest

import inspector
from tests.support.judge import assert_matches
from tests.support.tflite_builder import Graph, Op, T, build, const, single


@pytest.fixture
def digits():
    model = inspector.sample("digits_float")
    return model, model.example_inputs[0]


@pytest.fixture
def kernels():
    """Registers kernels for one test."""
    names = []

    def register(name, kernel):
        names.append(name)
        inspector.register_op(name)(kernel)

    yield register
    for name in names:
        inspector.unregister_op(name)


def chain(*codes, shape=(2,)):
    tensors = [T(shape) for _ in range(len(codes) + 1)]
    return inspector.load(
        build(Graph([Op(code, [tensors[at]], [tensors[at + 1]]) for at, code in enumerate(codes)]))
    )


def counting_loop(step=1):
    """Doubles x while a counter is under 3."""

    def carried():
        return [T((), "int32"), T((2,))]

    tested, before, after = carried(), carried(), carried()
    options = {"cond_subgraph_index": 1, "body_subgraph_index": 2}
    body = [
        Op("ADD", [before[0], const(step, "int32")], after[:1]),
        Op("ADD", [before[1], before[1]], after[1:]),
    ]
    return build(
        Graph([Op("WHILE", carried(), carried(), "WhileOptions", options)]),
        Graph([Op("LESS", [tested[0], const(3, "int32")], [T((), "bool")])], inputs=tested),
        Graph(body, inputs=before, outputs=after),
    )


def running_sum():
    def handle():
        return Op(
            "VAR_HANDLE",
            [],
            [T((), "resource")],
            "VarHandleOptions",
            {"shared_name": "sum", "container": ""},
        )

    main, setup, old, new = handle(), handle(), T((2,)), T((2,))
    return build(
        Graph(
            [
                Op("CALL_ONCE", [], [], "CallOnceOptions", {"init_subgraph_index": 1}),
                main,
                Op("READ_VARIABLE", main.outputs, [old]),
                Op("ADD", [old, T((2,))], [new], "AddOptions"),
                Op("ASSIGN_VARIABLE", [*main.outputs, new], []),
            ],
            outputs=[new],
        ),
        Graph([setup, Op("ASSIGN_VARIABLE", [*setup.outputs, const([10, 20], "float32")], [])]),
    )


def test_until(digits):
    model, x = digits
    for stop in (3, model.nodes[3], model.nodes[3].name, model.nodes[3].outputs[0]):
        trace = model.run(x, until=stop)
        np.testing.assert_array_equal(trace[model.nodes[3]], model.run(x)[model.nodes[3]])
        assert model.nodes[4] not in trace
    with pytest.raises(inspector.NotFoundError, match="did not run"):
        _ = trace.outputs
    assert "not computed" in repr(trace)


def test_keep(digits):
    model, x = digits
    trace = model.run(x, keep=[model.nodes[2]])
    assert set(trace) == {model.inputs[0], model.nodes[2].outputs[0], model.outputs[0]}
    np.testing.assert_array_equal(trace.outputs[0], model.run(x).outputs[0])
    with pytest.raises(inspector.NotFoundError, match="keep="):
        trace[model.nodes[1]]


def test_keep_holds_memory_near_the_live_peak():
    model, x = chain(*["NEG"] * 30, shape=(1 << 18,)), np.ones(1 << 18, np.float32)
    tracemalloc.start()
    model.run(x, keep=[])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * x.nbytes


def test_rerun_from_a_replaced_tensor(digits):
    model, x = digits
    trace, other = model.run(x), model.run(model.example_inputs[1])
    node = model.nodes[6]
    changed = trace.rerun({node: other[node]})
    np.testing.assert_array_equal(changed.outputs[0], other.outputs[0])
    assert changed[model.nodes[5]] is trace[model.nodes[5]]
    assert not np.array_equal(trace.outputs[0], other.outputs[0])


def test_a_replaced_weight_lasts_for_that_run_only():
    half, weights = const([[1, 2]], "float16"), T((1, 2))
    ops = [
        Op("DEQUANTIZE", [half], [weights]),
        Op("FULLY_CONNECTED", [T((1, 2)), weights], [T((1, 1))]),
    ]
    model = inspector.load(build(Graph(ops)))
    for _ in range(2):
        assert model.run([1, 1], replace={0: [[5, 5]]}).outputs[0] == 10
        assert model.run([1, 1]).outputs[0] == 3
        assert model.run([1, 1])[1].tolist() == [[1, 2]]


def test_an_unsupported_op_is_named_and_leaves_a_partial_trace():
    model = chain("NEG", "Mystery", "NEG")
    with pytest.raises(inspector.UnsupportedError, match=r"node 1 \(Mystery\)") as caught:
        model.run([1, 2])
    assert caught.value.node is model.nodes[1]
    partial = caught.value.trace
    assert partial[model.nodes[0]].tolist() == [-1, -2]
    assert partial.rerun({model.nodes[1]: [3, 4]}).outputs[0].tolist() == [-3, -4]


def test_an_integer_op_never_runs_in_float():
    model = inspector.load(single("SIN", [T((2,), "int8", scale=1)], T((2,), "int8", scale=1)))
    with pytest.raises(inspector.UnsupportedError, match="int8"):
        model.run([1.0, 2.0])


def test_a_users_kernel(kernels):
    model = chain("Mystery")
    with pytest.raises(inspector.UnsupportedError, match="register_op"):
        model.run([1, 2])
    kernels("Mystery", lambda node, x: x * 3)
    assert model.run([1, 2]).outputs[0].tolist() == [3, 6]


def test_an_interrupt_keeps_what_was_computed(kernels):
    def interrupt(node, x):
        raise KeyboardInterrupt

    kernels("Slow", interrupt)
    with pytest.raises(inspector.RunInterrupted) as caught:
        chain("NEG", "Slow").run([1, 2])
    assert caught.value.trace[1].tolist() == [-1, -2]


def test_a_long_run_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr("inspector.display.progress._QUIET_SECONDS", 0)
    monkeypatch.setenv("FORCE_COLOR", "1")
    chain("NEG", "NEG").run([1, 2])
    assert "Running" in capsys.readouterr().err


def test_tensors_inside_a_loop():
    trace = assert_matches(counting_loop(), [np.array(0, np.int32), np.float32([1, 2])], ["litert"])
    doubled = trace.model.graphs[2].outputs[1]
    assert [value.tolist() for value in trace.history(doubled)] == [[2, 4], [4, 8], [8, 16]]
    assert trace[doubled].tolist() == [8, 16]
    assert len(trace.model.run([0, [1, 2]], keep=[]).frames) == 1


def test_endless_loops_and_recursion_are_stopped(monkeypatch):
    monkeypatch.setattr(inspector.limits, "loop_iterations", 50)
    with pytest.raises(inspector.LimitError, match=r"limits\.loop_iterations"):
        inspector.load(counting_loop(step=0)).run([0, [1, 2]])
    recursive = single("STABLEHLO_COMPOSITE", [T()], T(), "StableHLOCompositeOptions")
    with pytest.raises(inspector.LimitError, match=r"limits\.nesting"):
        inspector.load(recursive).run(1.0)


@pytest.mark.parametrize("condition", [True, False])
def test_if(condition):
    options = {"then_subgraph_index": 1, "else_subgraph_index": 2}
    content = build(
        Graph([Op("IF", [T((1,), "bool"), T((2,))], [T((2,))], "IfOptions", options)]),
        *(Graph([Op(code, [T((2,))], [T((2,))])]) for code in ("NEG", "SQUARE")),
    )
    trace = assert_matches(content, [np.array([condition]), np.float32([2, 3])])
    assert trace.outputs[0].tolist() == ([-2, -3] if condition else [4, 9])


def test_state_is_fresh_unless_it_is_carried():
    assert_matches(running_sum(), arithmetics=["litert"], runs=3)
    model = inspector.load(running_sum())
    first = model.run([1, 2])
    assert model.run([1, 2]).outputs[0].tolist() == [11, 22]
    for state in (first, first.state):
        assert model.run([1, 2], state=state).outputs[0].tolist() == [12, 24]


def test_times_and_saving(digits, tmp_path):
    model, x = digits
    trace = model.run(x, arithmetic="tflite-micro")
    assert trace.arithmetic == "tflite-micro"
    assert set(trace.times) == set(model.nodes)
    trace.save(tmp_path / "trace.npz")
    with np.load(tmp_path / "trace.npz") as saved:
        assert len(saved) == len(model.nodes) + 1
        for tensor in trace:
            np.testing.assert_array_equal(saved[tensor.name], trace[tensor])


def test_saving_awkward_names(tmp_path):
    inputs = [T(name=name) for name in ("file", "a", "a", "../up", "")]
    inspector.load(single("ADD_N", inputs, T(name="0:1"))).run([1, 2, 3, 4, 5]).save(tmp_path / "t")
    saved = {key: value.item() for key, value in np.load(tmp_path / "t").items()}
    assert saved == {"file": 1, "0:1": 2, "0:2": 3, "0:3": 4, "0:4": 5, "0:5": 15}
