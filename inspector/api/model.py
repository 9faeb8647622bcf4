"""A loaded model."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, overload

from inspector import ir
from inspector.api.trace import Trace
from inspector.arguments import checked_methods
from inspector.data.images import Scaling
from inspector.files import PathLike
from inspector.ir.model import NodeRef, TensorRef, recast
from inspector.ir.training import Schedule
from inspector.runtime.run import run
from inspector.summary import ModelSummary, NodeSummary, summarize_node

if TYPE_CHECKING:
    import graphviz

    from inspector.analysis.amounts import Amount
    from inspector.analysis.checks import Findings
    from inspector.analysis.cost import Cost
    from inspector.analysis.evaluating.result import Evaluation
    from inspector.analysis.memory import Memory
    from inspector.analysis.patterns import Patterns
    from inspector.report import InlineReport
    from inspector.runtime.learning.gradients import Gradients
    from inspector.runtime.learning.training import Training
    from inspector.view.export import GraphPart
    from inspector.view.pictures import Png, Svg
    from inspector.widgets import Explorer

REPORT_BYTES = 10_000_000
LossChoice = ir.Loss | str | Sequence[ir.Loss | str] | None


def _keywords(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A method's `locals()`, for the function that it hands over to, which has the same names."""
    return {name: value for name, value in arguments.items() if name != "self"}


@checked_methods
class Model(ir.Model):
    """A model to read, draw and run. On a cell's last line it shows the explorer."""

    @classmethod
    def of(cls, model: ir.Model) -> Self:
        return recast(model, cls)

    @overload
    def summary(self) -> ModelSummary: ...
    @overload
    def summary(self, node: NodeRef) -> NodeSummary: ...
    def summary(self, node: NodeRef | None = None) -> ModelSummary | NodeSummary:
        """The whole model, or one node given as itself, its index or its name.

        >>> print(model.summary(0))
        CONV_2D...
        """
        return ModelSummary(self) if node is None else summarize_node(self, self.node(node))

    def run(
        self,
        inputs: Any = (),
        *,
        signature: str | None = None,
        arithmetic: str = "litert",
        until: NodeRef | ir.Tensor | None = None,
        keep: Iterable[TensorRef] | TensorRef | None = None,
        replace: Mapping[Any, Any] | None = None,
        state: Trace | Mapping[Hashable, Any] | None = None,
        scaling: Scaling | None = None,
        resize: str = "stretch",
        bgr: bool = False,
        sample_rate: int | None = None,
        progress: bool = True,
    ) -> Trace:
        """Run the model and keep every tensor.

        inputs: an array, an image, or the path of an image, `.wav`, `.npy`, `.npz` or `.bin` file;
            or a list of those in input order; or a dict of them by name; or `random_inputs()`.
        signature: the entry point, for a model with several.
        arithmetic: `"litert"` or `"tflite-micro"`, the runtime whose rounding to reproduce.
        until: stop after this node.
        keep: the tensors or nodes to keep besides the inputs and outputs; `[]` for no others.
        replace: values to use for these tensors in place of the stored or computed ones.
        state: an earlier trace, or its `.state`, to carry on from.
        scaling: how pixels become values: `"0..1"`, `"-1..1"`, `"0..255"`, `"imagenet"`, `"raw"`
            or `(mean, std)`.
        resize: how an image gets the input's size: `"stretch"`, `"crop"`, `"letterbox"` or `"pad"`.
        bgr: put an image's channels in BGR order.
        sample_rate: the rate in Hz that a recording must have, where the model does not state it.
        progress: show a bar once the run has taken two seconds.

        >>> model.run(image).outputs[0].shape
        (1, 10)
        """
        return run(self, trace_type=Trace, **_keywords(locals()))

    def stream(
        self,
        source: Any,
        hop: int | None = None,
        *,
        frame: int | None = None,
        carry: Mapping[str | int, str | int] | None = None,
        inputs: Mapping[str | int, Any] | None = None,
        **settings: Any,
    ) -> Iterator[Trace]:
        """A trace for each whole frame, each run from the state that the one before left.

        source: a recording, an array with time along its first axis, an iterable of such steps,
            another stream, or a dict of those by input name.
        hop: the steps from one frame's start to the next one's. By default, a whole frame.
        frame: the steps in a frame, where the input leaves that open. By default, `hop`.
        carry: `{input: output}`, for state that leaves as an output and comes back as an input.
        inputs: values for the other inputs, and first values for those in `carry`.
        settings: as for `run`.

        >>> len(list(model.stream(np.zeros((30, 28), np.float32), hop=1)))
        3
        """
        from inspector.runtime.streaming import stream

        return stream(self, source, hop, frame, carry or {}, inputs or {}, self.run, **settings)

    def evaluate(
        self,
        inputs: Any,
        labels: Any = None,
        *,
        metric: Callable[[Any, Any], Any] | None = None,
        higher_is_better: bool = False,
        activations: bool = False,
        scores: str | int | None = None,
        signature: str | None = None,
        arithmetic: str = "litert",
        scaling: Scaling | None = None,
        resize: str = "stretch",
        bgr: bool = False,
        sample_rate: int | None = None,
        hop: int | None = None,
        progress: bool = True,
    ) -> Evaluation:
        """Run a data set, for a row for each sample, the accuracy, and the worst samples.

        inputs, labels, scores, hop: as for `compare`. The later settings are those of `run`.
        metric: takes a sample's real output and its label, and gives a number or a dict of them.
        higher_is_better: the metric is a score, and not an error.
        activations: also gather each tensor's range and each layer's dead channels.

        >>> model.evaluate(model.example_inputs, model.example_labels).confusion.shape
        (10, 10)
        """
        settings = _keywords(locals())
        from inspector.analysis.evaluating.evaluate import evaluate

        return evaluate(self, trace_type=Trace, **settings)

    @property
    def patterns(self) -> Patterns:
        """The layers that the file spells out as several nodes, such as attention or a layer norm.

        >>> [pattern.kind for pattern in model.patterns]
        []
        """
        from inspector.analysis.patterns import patterns_of

        return patterns_of(self)

    def cost(self, groups: Mapping[Any, Iterable[Any]] | None = None) -> Cost:
        """MACs, parameters and bytes, for each node, each group and the model.

        groups: nodes by label, as in `{"stem": range(4)}`. By default, the name scopes.

        >>> model.cost().macs > 100_000
        True
        """
        from inspector.analysis.cost import cost_of

        return cost_of(self, groups)

    def memory(self, budget: Amount | None = None) -> Memory:
        """The live peak, TFLite Micro's plan and the weights, with each tensor's place.

        budget: the RAM for the arena, in bytes or as text such as `"256KiB"`.

        >>> model.memory(budget="256KiB").fits
        True
        """
        from inspector.analysis.memory import memory_of

        return memory_of(self, budget)

    def check(
        self,
        target: str | None = None,
        *,
        max_arena: Amount | None = None,
        max_macs: Amount | None = None,
        strict: bool = False,
    ) -> Findings:
        """Look for faults in the model.

        target: `"tflite-micro"` adds the ops that it lacks, and those that its resolver needs.
            `"litert"` adds what LiteRT refuses or computes wrongly.
        max_arena, max_macs: limits, such as `"256KiB"` and `"10M"`.
        strict: let warnings fail the check too.

        >>> model.check("tflite-micro", max_macs="10M").passed
        True
        """
        from inspector.analysis.checks import check

        return check(self, target, max_arena=max_arena, max_macs=max_macs, strict=strict)

    def gradients(
        self,
        inputs: Any,
        expected: Any = None,
        *,
        loss: LossChoice = None,
        reduction: ir.Reduction | str | None = None,
        from_logits: bool | None = None,
        of: TensorRef | None = None,
        element: int | tuple[int, ...] | None = None,
        wrt: Iterable[TensorRef] | TensorRef | None = None,
        straight_through: bool = False,
        signature: str | None = None,
        scaling: Scaling | None = None,
    ) -> Gradients:
        """Run forward and then backward, for the gradient of every weight, activation and input.

        inputs: as for `run`, or any number of samples.
        expected: an array, or class numbers; a list of those in label order; or a dict by output.
            Without it, the gradients are those of one element, and not of a loss.
        loss, reduction: in place of the model's own. With several labels, `loss` may be a list.
        from_logits: whether a cross-entropy applies softmax or sigmoid first. By default it does
            unless the model ends in that.
        of, element: the tensor (by default the first output), and a position within each sample
            (by default that of the largest value) or a whole index.
        wrt: the only tensors whose gradients are needed. The walk back stops at them.
        straight_through: pass integer ops as if they did not round, rather than refusing them.

        >>> gradients = float_model.gradients(image, [7], loss="cross_entropy")
        >>> gradients[float_model.inputs[0]].shape
        (1, 28, 28, 1)
        """
        settings = _keywords(locals())
        from inspector.runtime.learning.gradients import gradients

        return gradients(self, trace_type=Trace, **settings)

    def train(
        self,
        inputs: Any,
        expected: Any,
        *,
        steps: int | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        optimizer: ir.Optimizer | str | None = None,
        learning_rate: float | None = None,
        schedule: Schedule | str | Mapping[str, Any] | Callable[[int], float] | None = None,
        loss: LossChoice = None,
        reduction: ir.Reduction | str | None = None,
        from_logits: bool | None = None,
        trainable: Iterable[NodeRef] | NodeRef | None = None,
        frozen: Iterable[NodeRef] | NodeRef | None = None,
        beta1: float | None = None,
        beta2: float | None = None,
        epsilon: float | None = None,
        weight_decay: float | None = None,
        clip_norm: float | None = None,
        seed: int | None = 0,
        shuffle: bool = True,
        straight_through: bool = False,
        scaling: Scaling | None = None,
        progress: bool = True,
    ) -> Training[Model]:
        """Train a copy of the model. A setting that is not given comes from `model.training`.

        inputs, expected: as for `gradients`, with the samples along the first axis.
        optimizer: `"sgd"`, `"adam"` or `"adamw"`.
        schedule: `"constant"`, `"cosine"` or `"linear"`; a dict of `kind` and its options; or a
            function from the step to the rate.
        trainable, frozen: the nodes whose weights train, and those of them that do not.
        clip_norm: the most that the norm of all the gradients together may be.
        seed: decides the order of the samples, and dropout.
        progress: show a bar and, in a notebook, the loss curve.

        An interrupt ends the training early, and the result has the steps taken so far.

        >>> training = float_model.train(
        ...     image, [7], steps=2, optimizer="sgd", learning_rate=0.01, loss="cross_entropy"
        ... )
        >>> training.model.run(image).outputs[0].shape
        (1, 10)
        """
        settings = _keywords(locals())
        from inspector.runtime.learning.training import train

        return train(self, finish=Model.of, **settings)

    def save(self, path: PathLike) -> Path:
        """Write the model in the format that it came in; for nntrainer, its `.bin` of weights.

        A TFLite or Circle file gets its weights inline, where TFLite Micro can read them.
        A name that ends in `.cc`, `.c` or `.h` gives that file as a C array, for firmware.

        >>> model.save("copy.tflite").name
        'copy.tflite'
        """
        from inspector.formats.saving import save

        return save(self, path)

    def save_golden(
        self, path: PathLike, inputs: Any, tensors: Any = None, **settings: Any
    ) -> list[Path]:
        """Run each sample and write its tensors, as `Trace.save_golden` does for one run.

        The settings are those of `run`. C arrays get TFLite Micro's arithmetic by default.

        >>> model.save_golden("golden.h", model.example_inputs[:2])[0].name
        'golden.h'
        """
        from inspector.analysis.golden import save_golden_samples

        return save_golden_samples(self, path, inputs, tensors, **settings)

    @overload
    def show(
        self, trace: Trace | None = None, *, inline: Literal[False] = False, **settings: Any
    ) -> Explorer: ...
    @overload
    def show(
        self, trace: Trace | None = None, *, inline: Literal[True], **settings: Any
    ) -> InlineReport: ...
    def show(
        self,
        trace: Trace | None = None,
        *,
        inline: bool = False,
        examples: Sequence[Any] | None = None,
        height: int = 620,
        **settings: Any,
    ) -> Explorer | InlineReport:
        """The explorer, as a widget.

        trace: a run whose tensors to show.
        inline: show the report's page instead, which needs no notebook extension.
        examples: inputs to offer under Run; a sample offers its own.
        settings: `comparison`, `diff` and `gradients` (results to draw on this model), `target`
            and `budget` (for the checks and the memory), `node_notes` (`{node: text}`), `tab`,
            `selected` (a node), `direction` (`"TB"` or `"LR"`), `constants`, `search`,
            `theme` (`"auto"`, `"light"` or `"dark"`), `overlay` (a name or `{node: number}`),
            `overlays` and `panels` (each by name).

        >>> model.show(trace, selected=0).selected_node.op
        'CONV_2D'
        """
        from inspector.api.showing import Showing

        showing = Showing(self, trace, **settings)
        if inline:
            return showing.inline(height, REPORT_BYTES)
        offered = getattr(self, "example_inputs", ()) if examples is None else examples
        return showing.widget(self.run, offered, height)

    def report(
        self,
        path: PathLike,
        *,
        trace: Trace | None = None,
        title: str | None = None,
        notes: str | Sequence[str] = (),
        explain: bool | Iterable[Any] = True,
        weight_values: bool = False,
        max_bytes: Amount = REPORT_BYTES,
        **settings: Any,
    ) -> Path:
        """Write the analyses and the explorer to one HTML file that needs no network and no Python.

        trace: a run to include, input data and all.
        notes: text for the top of the page. A blank line starts a paragraph.
        explain: `(tensor, index)` pairs to explain, besides one element for each node of the
            trace; False for none. An explanation shows the weights that its element used.
        weight_values: include the weights themselves, not only their statistics.
        max_bytes: the size budget, such as `"5MB"`. The report lists what was left out to meet it.
        settings: as for `show`.

        >>> model.report("digits.html", trace=trace).name
        'digits.html'
        """
        from inspector.analysis.amounts import parse_bytes
        from inspector.api.showing import Showing

        chosen = list(explain) if isinstance(explain, Iterable) else []
        return Showing(self, trace, explain=chosen, **settings).write(
            path,
            title=title,
            notes=[notes] if isinstance(notes, str) else notes or (),
            explain=isinstance(explain, Iterable) or bool(explain),
            weight_values=weight_values,
            max_bytes=parse_bytes(max_bytes),
        )

    def to_svg(
        self,
        part: GraphPart = None,
        *,
        graph: int | str = 0,
        direction: str = "TB",
        constants: bool = False,
        aspect: float | str | None = None,
        layers: bool = False,
    ) -> Svg:
        """The graph as SVG, with a card for each node; with `layers`, the explorer's cards.

        `part` is some nodes or a name scope; `graph` may name a signature.

        >>> model.to_svg(direction="LR")
        '<svg ...'
        """
        from inspector.view.export import svg_of

        return svg_of(self, part, graph, direction, constants, aspect, layers)

    def to_png(
        self,
        part: GraphPart = None,
        *,
        graph: int | str = 0,
        direction: str = "TB",
        constants: bool = False,
        aspect: float | str | None = None,
        layers: bool = False,
    ) -> Png:
        """The picture of `to_svg` in pixels. `aspect`, as in "16:9", wraps it to that shape.

        >>> model.to_png(aspect="16:9")
        <PNG picture, ... pixels>
        """
        from inspector.view.export import png_of

        return png_of(self, part, graph, direction, constants, aspect, layers)

    def to_graphviz(
        self,
        part: GraphPart = None,
        *,
        graph: int | str = 0,
        direction: str = "TB",
        constants: bool = False,
        layers: bool = False,
    ) -> graphviz.Digraph:
        """The same cards and edges as `to_svg`, to restyle; `.source` is the DOT text.

        >>> model.to_graphviz().source
        'digraph ...'
        """
        from inspector.view.dot import to_graphviz
        from inspector.view.export import part_scene

        return to_graphviz(part_scene(self, part, graph, constants, layers), direction)

    def to_dict(self, part: GraphPart = None, *, graph: int | str | None = None) -> dict[str, Any]:
        """The structure, without weights, in types that JSON has.

        >>> model.to_dict()["format"]
        'tflite'
        """
        from inspector.view.export import to_dict

        return to_dict(self, part, graph)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.show()._repr_mimebundle_(**options)

    def _display_(self) -> Explorer:
        """marimo's hook for a cell's last line."""
        return self.show()
