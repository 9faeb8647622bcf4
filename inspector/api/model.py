"""A loaded model."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import fields
from typing import Any, Self, overload

from inspector import ir
from inspector.api.trace import Trace
from inspector.dialects.shapes import Shapes, with_shapes
from inspector.ir.model import NodeRef, TensorRef
from inspector.loaders import read_model
from inspector.loaders.source import Readable
from inspector.runtime.images import Scaling
from inspector.runtime.run import run
from inspector.summary import ModelSummary, NodeSummary, summarize_node


def load(
    source: Readable, *, shapes: Shapes | None = None, weights: Readable | None = None
) -> Model:
    """Open a model from a path, bytes or a binary file. The content decides the format.

    `shapes` fixes dynamic input dims, as in `{"image": (1, 96, 96, 3)}`. `weights` names a
    separate weight file.
    """
    model = read_model(source, weights=weights)
    return Model.of(model if shapes is None else with_shapes(model, shapes))


class Model(ir.Model):
    """A model to read, draw and run. On a cell's last line it shows the explorer."""

    @classmethod
    def of(cls, model: ir.Model) -> Self:
        kept = {f.name: getattr(model, f.name) for f in fields(ir.Model) if f.init}
        return cls(**kept)

    @overload
    def summary(self) -> ModelSummary: ...
    @overload
    def summary(self, node: NodeRef) -> NodeSummary: ...
    def summary(self, node: NodeRef | None = None) -> ModelSummary | NodeSummary:
        """The whole model, or one node given as itself, its index or its name."""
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
        progress: bool = True,
    ) -> Trace:
        """Run the model and keep every tensor.

        inputs: an array, an image, or the path of an image, `.npy` or `.npz` file; or a list of
            those in input order; or a dict of them by name.
        signature: the entry point, for a model with several.
        arithmetic: `"litert"` or `"tflite-micro"`, the runtime whose rounding to reproduce.
        until: stop after this node.
        keep: the tensors or nodes to keep besides the inputs and outputs; `[]` for no others.
        replace: values to use for these tensors in place of the stored or computed ones.
        state: an earlier trace, or its `.state`, to carry on from.
        scaling: how pixels become values: `"0..1"`, `"-1..1"`, `"0..255"`, `"imagenet"`, `"raw"`
            or `(mean, std)`.
        resize: how an image gets the input's size: `"stretch"` or `"crop"`.
        progress: show a bar once the run has taken two seconds.
        """
        return run(
            self,
            inputs,
            signature=signature,
            arithmetic=arithmetic,
            until=until,
            keep=keep,
            replace=replace,
            state=state,
            scaling=scaling,
            resize=resize,
            progress=progress,
            trace_type=Trace,
        )
