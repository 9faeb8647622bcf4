"""Tells the names that people give to layers from those that frameworks make up."""

import re
from functools import lru_cache

from inspector.analysis.scopes import name_parts
from inspector.ir import Node

_LONGEST = 32
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_COUNTED = re.compile(r"[a-z]+\d+")
# What frameworks build default names from: their layers' classes, and their own marks.
_STOCK_WORDS = frozenset(
    """activation add arith average avg batch bias call concat concatenate const constant conv
    convolution dense depthwise dequantize dropout flatten functional fused global identity
    input kernel layer linear lu mat matmul max mean model mul node norm normalization op
    output pad padding partitioned pool pooling quantize re relu reshape separable sequential
    softmax squeeze stateful swish te tf tfl transform zero""".split()
)


def chosen_name(node: Node) -> str:
    """`stem` for `model/stem/Relu`; empty for `model/conv2d_1/Relu` and `Conv_12`."""
    if node.name.startswith("node_"):  # PyTorch's exporter goes on with the ATen call's name.
        return ""
    *scopes, last = name_parts(node.name, dots=False)
    # After a scope, a capital starts the name of the framework's own op.
    if not (scopes and last[:1].isupper()) and _is_chosen(last, node.op):
        return last
    layer = scopes[-1] if scopes else ""
    # Frameworks count as in `conv_1`; `conv1` is a person's.
    return layer if _is_chosen(layer, node.op) or _COUNTED.fullmatch(layer) else ""


def _is_chosen(name: str, op: str) -> bool:
    return len(name) <= _LONGEST and _has_own_word(name.rstrip("0123456789"), op)


@lru_cache(maxsize=1024)
def _has_own_word(name: str, op: str) -> bool:
    letters = op.lower().replace("_", "")
    words = (word.lower() for word in _WORD.findall(name) if word[1:])
    is_new = any(word not in _STOCK_WORDS and word not in letters for word in words)
    return is_new or not name.isascii()
