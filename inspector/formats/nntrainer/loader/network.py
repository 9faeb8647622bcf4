"""Connects layers, adds those that their keys imply, and puts all in nntrainer's order."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from inspector.formats.nntrainer.loader.layers import LayerSpec
from inspector.formats.nntrainer.loader.values import Connection


def connect(written: Sequence[LayerSpec]) -> list[LayerSpec]:
    """Every layer with its sources, and with the layers that are added right after it."""
    _link(written)
    uses = Counter(source for layer in written for source in layer.sources)
    shared = defaultdict(list)
    for source, times in sorted(uses.items()):
        if times > 1:
            shared[source.layer].append(source.output)

    chains = {layer.name: _with_implied(layer) for layer in written}
    taken: Counter[Connection] = Counter()

    def rerouted(source: Connection) -> Connection:
        if uses[source] == 1:
            return Connection(chains[source.layer][-1].name, source.output)
        taken[source] += 1
        return Connection(_fork_name(*source), taken[source] - 1)

    layers = []
    for layer in written:
        layer.sources = tuple(map(rerouted, layer.sources))
        chain = chains[layer.name]
        layers += chain
        for output in shared[layer.name]:
            sources = (Connection(chain[-1].name, output),)
            name = _fork_name(layer.name, output)
            layers.append(LayerSpec(layer.section, name, "multiout", {}, sources))
    return layers


def _fork_name(layer: str, output: int) -> str:
    return f"{layer}/generated_out_{output}"


def _link(layers: Sequence[LayerSpec]) -> None:
    """A layer with neither `input_layers` nor `input_shape` follows the one before it."""
    first = layers[0]
    if first.known and not (first.sources or first.input_shapes):
        raise first.section.error("input_shape", "the key is missing, and the first layer needs it")
    for previous, layer in pairwise(layers):
        if not (layer.sources or layer.input_shapes):
            layer.sources = (Connection(previous.name),)
    names = {layer.name for layer in layers}
    for layer in layers:
        linked = [("input_layers", source.layer) for source in layer.sources]
        for key, name in [*linked, ("shared_from", layer.attributes.get("shared_from"))]:
            if name is not None and name not in names:
                raise layer.section.error(key, f"no layer is named {name!r}")


def _with_implied(layer: LayerSpec) -> list[LayerSpec]:
    chain, keys = [layer], layer.attributes
    if layer.type != "activation" and (function := keys.pop("activation", "none")) != "none":
        follow(chain, "activation", f"{layer.name}/activation_realized", activation=function)
    if keys.pop("flatten", False) and not keys.get("distribute"):
        name = f"{layer.name}/flatten_realized"
        follow(chain, "flatten", name, start_dimension=1, end_dimension=3)
    return chain


def follow(chain: list[LayerSpec], kind: str, name: str, **attributes: object) -> None:
    """Add a layer after the last. The section's name moves on to the newest result."""
    last = chain[-1]
    section = last.section
    last.result = f"{section.name}:before_{kind}"
    chain.append(
        LayerSpec(section, name, kind, attributes, (Connection(last.name),), (), section.name)
    )


def in_order(layers: Sequence[LayerSpec]) -> list[LayerSpec]:
    """The reverse of the order in which a depth-first search is done with them.

    This decides where each layer's weights lie in the file: later branches come first.
    """
    consumers: dict[str, list[LayerSpec]] = {}
    for layer in layers:
        if layer.name in consumers:
            raise layer.section.error("", f"two layers would be named {layer.name!r}")
        consumers[layer.name] = []
    for layer in layers:
        for source in layer.sources:
            consumers[source.layer].append(layer)
    done: dict[LayerSpec, None] = {}
    path: dict[LayerSpec, None] = {}
    pending: list[Iterator[LayerSpec]] = [iter(layers)]
    while pending:
        reached = next(pending[-1], None)
        if reached is None:
            pending.pop()
            if path:
                done[path.popitem()[0]] = None
        elif reached in path:
            raise _cycle(list(path), reached)
        elif reached not in done:
            path[reached] = None
            pending.append(iter(consumers[reached.name]))
    return list(reversed(done))


def _cycle(path: list[LayerSpec], start: LayerSpec) -> Exception:
    names = list(dict.fromkeys(layer.section.name for layer in path[path.index(start) :]))
    shown = " → ".join([*names[:10], *["…"] * (len(names) > 10), names[0]])
    return start.section.error("input_layers", f"the layers form a cycle: {shown}")
