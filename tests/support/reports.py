"""What a report holds, and small models to put in one."""

import base64
import json
import re
import zlib
from itertools import pairwise

from typer.testing import CliRunner

import inspector
from inspector.cli import app
from tests.support.tflite_builder import Graph, Op, T, build


def replies_in(path):
    packs = dict(re.findall(r'id="pack-(\w+)">([^<]*)<', path.read_text()))
    del packs["directory"]
    texts = [packs.pop("first"), *(zlib.decompress(base64.b64decode(t)) for t in packs.values())]
    return {tuple(json.loads(key)): v for text in texts for key, v in json.loads(text).items()}


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def chain(*codes):
    tensors = [T((1, 8), name=f"t{at}") for at in range(len(codes) + 1)]
    ops = [Op(code, [a], [b]) for code, (a, b) in zip(codes, pairwise(tensors), strict=True)]
    return inspector.load(build(Graph(ops)))


def with_composite():
    fields = {"name": "test.squash", "decomposition_subgraph_index": 1}
    call = Op("STABLEHLO_COMPOSITE", [T((2,))], [T((2,))], "StableHLOCompositeOptions", fields)
    return build(Graph([call]), Graph([Op("TANH", [T((2,))], [T((2,))])], name="body"))
