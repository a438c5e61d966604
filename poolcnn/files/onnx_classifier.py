"""A fitted classifier as one ONNX graph, from pixels to labels and windows."""

import json
from functools import partial, reduce

import numpy as np
from onnx import ModelProto, TensorProto

from ..classifier.inputs.forms import row_shape
from ..classifier.inputs.onnx_resizing import letterboxed
from ..classifier.model.answers import usual_sides
from ..classifier.model.link import Link
from ..classifier.model.locating import locators, sought_of_two
from ..classifier.model.member import Member
from ..classifier.model.model import Model
from ..classifier.views.view import Placement, size_node
from ..networks.onnx_nodes import network_outputs
from ..onnx_graph import Graph

# For each member, its networks' scores (N, outputs, rows, columns), and where the image lies.
Scans = dict[Member, tuple[list[str], Placement]]

_NEVER = -1e30  # added to the logit of a class that is not to be picked


def classifier_model(model: Model) -> ModelProto:
    """The graph that `export_onnx` describes."""
    graph, preprocessing, classes = Graph(), model.preprocessing, model.classes
    images, columns = "images", preprocessing.row_length
    input_shape: list[str | int] = ["N", "height", "width", preprocessing.channels]
    if columns:
        images = graph("Reshape", images, [-1, *row_shape(columns), 1])
        input_shape = ["N", columns]

    white = preprocessing.values.divisor(np.dtype("f4"))
    x = graph("Div", graph("Transpose", images, perm=[0, 3, 1, 2]), white * preprocessing.peak)
    scans = _scans(graph, x, model)
    logits = _logits(graph, scans, model)
    graph("Softmax", logits, name="probabilities")
    graph("Identity", _class_index(graph, logits, model), name="class_index")
    is_whole = classes.dtype.kind in "iu"
    names = classes.astype(np.int64) if is_whole else classes.astype(str).astype(object)
    graph("Gather", names, "class_index", name="label")
    graph("Identity", _window(graph, scans, logits, model, size_node(graph, x)), name="window")
    graph("Identity", _unlike(graph, x, logits, model), name="unlike")

    factors = [each.scaled.factor for each in model.members if each.scaled]
    properties = {
        "classes": names.tolist(),
        "white": white,
        "working_size": None if factors else preprocessing.image_shape,
        "scale": max(factors, default=None),
        "threshold": model.threshold and vars(model.threshold),
    }
    return graph.model(
        {"images": ("f4", input_shape)},
        {
            "label": (names.dtype, ["N"]),
            "probabilities": ("f4", ["N", len(classes)]),
            "class_index": ("i8", ["N"]),
            "window": ("f4", ["N", 4]),
            "unlike": ("?", ["N"]),
        },
        {key: json.dumps(value) for key, value in properties.items()},
    )


def _scans(graph: Graph, x: str, model: Model) -> Scans:
    """Members that share a view share its nodes, so that a backbone is there once."""
    scans = {}
    for view, members in model.by_view().items():
        networks = [net for member in members for net in member.networks]
        scores, placement = view.nodes(graph, x, model.preprocessing, networks)
        for member in members:
            scans[member] = [scores.pop(0) for _ in member.networks], placement
    return scans


def _logits(graph: Graph, scans: Scans, model: Model) -> str:
    """`Model.combined`, as (N, classes)."""

    def linked(member: Member, link: Link) -> str:
        scaled = graph("Mul", sums[member], link.scale / len(member.networks))
        decisions = graph("Add", scaled, np.array(link.offsets, float))
        # The softmax of (0, d) is the sigmoid of d.
        return graph("Mul", decisions, [0.0, 1.0]) if len(model.classes) == 2 else decisions

    def against(logits: str, normal: int) -> str:
        others = graph("ReduceMax", _barred(graph, logits, model, normal), [1])
        return graph("Sub", others, graph("Slice", logits, [normal], [normal + 1], [1]))

    sums = {}
    for member, (scores, _) in scans.items():
        pairs = zip(scores, member.networks, strict=True)
        sums[member] = graph("Sum", *(network_outputs(graph, *each) for each in pairs))
    logits = graph("Sum", *(linked(each, each.link) for each in model.members))
    for member in model.members:
        if member.alarm:
            normal = member.background or 0
            gaps = (against(each, normal) for each in (linked(member, member.alarm), logits))
            excess, is_normal = (
                graph("Relu", graph("Sub", *gaps)),
                np.eye(len(model.classes))[normal],
            )
            logits = graph("Sub", logits, graph("Mul", excess, is_normal))
    return logits


def _unlike(graph: Graph, x: str, logits: str, model: Model) -> str:
    """`unlike`, as (N,)."""
    size, frame = size_node(graph, x), model.preprocessing.image_shape
    flags = [graph("Less", graph("ReduceMax", graph("Abs", logits), [1], keepdims=0), 0.0)]  # none
    if model.outlier_check:
        flags.append(model.outlier_check.nodes(graph, letterboxed(graph, x, size, frame)[0], frame))
    if model.focus_check:
        flags.append(model.focus_check.nodes(graph, x))
    if usual := usual_sides(model):
        side = graph("ReduceMin", _floats(graph, size))
        flags += [graph("Less", side, usual[0]), graph("Greater", side, usual[1])]
    return reduce(partial(graph, "Or"), flags)


def _class_index(graph: Graph, logits: str, model: Model) -> str:
    """`Model.labels`."""
    if not (threshold := model.threshold):
        return _likeliest(graph, logits, model, but=None)
    others = (np.arange(len(model.classes)) != threshold.normal).astype(float)
    suspicion = graph("ReduceSum", graph("Mul", "probabilities", others), [1], keepdims=0)
    alarms = graph("GreaterOrEqual", suspicion, threshold.probability)
    return graph(
        "Where", alarms, _likeliest(graph, logits, model, threshold.normal), threshold.normal
    )


def _likeliest(graph: Graph, logits: str, model: Model, but: int | None) -> str:
    return graph("ArgMax", _barred(graph, logits, model, but), axis=1, keepdims=0)


def _barred(graph: Graph, logits: str, model: Model, barred: int | None) -> str:
    return graph("Add", logits, np.where(np.arange(len(model.classes)) == barred, _NEVER, 0.0))


def _window(graph: Graph, scans: Scans, logits: str, model: Model, size: str) -> str:
    """`winning_window`, as (N, 4)."""
    members = locators(model)
    # One factor for each output picks the scores that speak for the class that is looked for.
    factors: str | float = 1.0 if sought_of_two(model) else -1.0
    if len(model.classes) > 2:
        sought = _likeliest(graph, logits, model, members[0].background)
        indices = np.arange(len(model.classes))[None, :, None, None]
        factors = _floats(graph, graph("Equal", graph("Reshape", sought, [-1, 1, 1, 1]), indices))

    best = edges = ""
    for member in members:
        (scores, placement), link = scans[member], member.shown_link
        for net, own in zip(member.networks, scores, strict=True):
            # The offsets are added to the winner alone, since they would round small scores away.
            own = graph("ReduceSum", graph("Mul", own, graph("Mul", factors, link.scale)), [1])
            offset = graph("Mul", np.reshape(link.offsets, (1, -1, 1, 1)) * 1.0, factors)
            top = graph("ReduceMax", own, [2, 3], keepdims=0)
            top = graph("Add", top, graph("Flatten", graph("ReduceSum", offset, [1])))
            found = _winner(graph, own, member.view.windows(net), placement, size)
            edges = graph("Where", graph("Greater", top, best), found, edges) if best else found
            best = graph("Max", top, best) if best else top
    return edges


def _winner(
    graph: Graph, scores: str, windows: tuple[int, int], placement: Placement, size: str
) -> str:
    """`ScoreMap.winner`, as (N, 4), for scores (N, 1, rows, columns) and an image of this size."""
    index = graph("ArgMax", graph("Flatten", scores), axis=1)
    columns = graph("Gather", graph("Shape", scores), [3])
    row = graph("Div", index, columns)
    column = graph("Sub", index, graph("Mul", row, columns))
    side, stride = map(float, windows)
    starts = graph("Mul", _floats(graph, graph("Concat", row, column, row, column, axis=1)), stride)
    size, content, corner = (
        _floats(graph, graph("Concat", pair, pair, axis=0)) for pair in (size, *placement)
    )
    edges = graph("Sub", graph("Add", starts, [0.0, 0.0, side, side]), corner)
    inside = graph("Min", graph("Max", edges, 0.0), content)
    return graph("Mul", inside, graph("Div", size, content))


def _floats(graph: Graph, whole: str) -> str:
    return graph("Cast", whole, to=TensorProto.FLOAT)
