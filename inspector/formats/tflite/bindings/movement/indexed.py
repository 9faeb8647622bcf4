"""Ops that pick, place, look up or search for elements."""

from functools import partial

import numpy as np

from inspector.formats.table import Family, Operator
from inspector.ir import Node
from inspector.ops.base.op import Op
from inspector.ops.indexing import diagonals, embedding, gather, scatter, search, segments, select


def _select(node: Node, vector_picks_rows: bool) -> Op:
    tensors = (*node.inputs, *node.outputs)
    if all(tensor and tensor.size == 1 and not tensor.shape_signature for tensor in tensors):
        # Where every operand is one element, of whatever rank, the runtimes keep the file's shape.
        return select.Select(shape=node.outputs[0].shape)
    return select.Select(vector_picks_rows)


def _embedding_lookup(node: Node) -> Op:
    table = node.input(1)
    copies = table is None or table.dtype == node.outputs[0].dtype
    return embedding.EmbeddingLookup() if copies else embedding.DequantizingLookup()


def _unsorted_segments(result: str, combine: np.ufunc) -> Operator:
    return Operator(
        Family.REDUCTION,
        "input segment_ids num_segments",
        f"Gives the {result} of the slices that have the same segment id.",
        segments.ReduceSegments(combine),
    )


OPERATORS = {
    "GATHER": Operator(
        Family.SHAPE,
        "params indices",
        "Picks slices along an axis by their indices.",
        lambda node: gather.Gather(
            node.attributes.get("axis", 0), node.attributes.get("batch_dims", 0)
        ),
    ),
    "GATHER_ND": Operator(
        Family.SHAPE,
        "params indices",
        "Picks elements or slices by their coordinates.",
        gather.GatherNd(),
    ),
    "SELECT": Operator(
        Family.SHAPE,
        "condition x y",
        "Takes each element or row from x where the condition is true, else from y.",
        partial(_select, vector_picks_rows=True),
    ),
    "SELECT_V2": Operator(
        Family.SHAPE,
        "condition x y",
        "Takes each element from x where the condition is true, else from y, with broadcasting.",
        partial(_select, vector_picks_rows=False),
    ),
    "WHERE": Operator(
        Family.SHAPE,
        "condition",
        "Lists the coordinates of the elements that are not zero.",
        search.NonZero(),
    ),
    "SCATTER_ND": Operator(
        Family.SHAPE,
        "indices updates shape",
        "Adds elements or slices into a tensor of zeros, at their coordinates.",
        scatter.ScatterAdd(),
    ),
    "SPARSE_TO_DENSE": Operator(
        Family.SHAPE,
        "sparse_indices output_shape sparse_values default_value",
        "Puts values at their coordinates, and a default everywhere else.",
        scatter.SparseToDense(),
    ),
    "ONE_HOT": Operator(
        Family.SHAPE,
        "indices depth on_value off_value",
        "Turns each index into a vector that is on at that index and off elsewhere.",
        lambda node: select.OneHot(node.attributes.get("axis", 0)),
    ),
    "MATRIX_DIAG": Operator(
        Family.SHAPE,
        "diagonal",
        "Makes matrices with the given diagonals and zeros elsewhere.",
        diagonals.DiagonalMatrix(),
    ),
    "MATRIX_SET_DIAG": Operator(
        Family.SHAPE,
        "input diagonal",
        "Replaces the main diagonal of each matrix.",
        diagonals.SetDiagonal(),
    ),
    "EMBEDDING_LOOKUP": Operator(
        Family.DENSE, "lookup value", "Gives the table's row for each id.", _embedding_lookup
    ),
    "EMBEDDING_LOOKUP_SPARSE": Operator(
        Family.DENSE,
        "ids indices dense_shape weights value",
        "Gives a weighted sum of the table's rows for each group of ids.",
        lambda node: embedding.SparseLookup(
            embedding.Combiner[node.attributes.get("combiner", "SUM")]
        ),
    ),
    "HASHTABLE_LOOKUP": Operator(
        Family.OTHER,
        "lookup keys values",
        "Gives the row stored under each key, and whether there was one.",
        embedding.SortedKeyLookup(),
    ),
    "SEGMENT_SUM": Operator(
        Family.REDUCTION,
        "input segment_ids",
        "Adds up each run of rows that have the same segment id.",
        segments.ReduceSegments(np.add, sorted_ids=True),
    ),
    "UNSORTED_SEGMENT_SUM": _unsorted_segments("sum", np.add),
    "UNSORTED_SEGMENT_PROD": _unsorted_segments("product", np.multiply),
    "UNSORTED_SEGMENT_MAX": _unsorted_segments("maximum", np.maximum),
    "UNSORTED_SEGMENT_MIN": _unsorted_segments("minimum", np.minimum),
    "TOPK_V2": Operator(
        Family.REDUCTION,
        "input k",
        "Gives the k largest values along the last axis, and their indices.",
        search.TopK(),
    ),
    "UNIQUE": Operator(
        Family.REDUCTION,
        "input",
        "Gives the distinct values, and each element's place among them.",
        search.Unique(),
    ),
    "BUCKETIZE": Operator(
        Family.ARITHMETIC,
        "input",
        "Tells which interval between the boundaries each value falls in.",
        lambda node: search.Bucketize(node.attributes.get("boundaries", ())),
    ),
}
