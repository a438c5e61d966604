"""A fitted classifier as one ONNX graph, from pixels to labels and windows."""

import json

import numpy as np
from onnx import ModelProto, TensorProto

from ..classifier.inputs.forms import row_shape
from ..classifier.model.locating import sought_of_two, window_grid
from ..classifier.model.model import Model
from ..onnx_graph import Graph
from .onnx_network import any_size, network_outputs, network_scores
from .onnx_preprocessing import Placement, prepared

_NEVER = -1e30  # added to the logit of a class that is not to be picked


def classifier_model(model: Model) -> ModelProto:
    """The graph that `export_onnx` describes."""
    graph, preprocessing, link, classes = Graph(), model.preprocessing, model.link, model.classes
    images, columns = "images", preprocessing.row_length
    input_shape: list[str | int] = ["N", "height", "width", preprocessing.channels]
    if columns:
        images = graph("Reshape", images, [-1, *row_shape(columns), 1])
        input_shape = ["N", columns]

    x, placement = prepared(graph, images, preprocessing, model.scaling)
    scores = _scores(graph, x, model, placement)
    outputs = [network_outputs(graph, *each) for each in zip(scores, model.networks, strict=True)]
    scaled = graph("Mul", graph("Sum", *outputs), link.scale / len(outputs))
    logits = graph("Add", scaled, np.array(link.offsets, float))
    if len(classes) == 2:
        logits = graph("Mul", logits, [0.0, 1.0])  # the softmax of (0, d) is the sigmoid of d
    graph("Softmax", logits, name="probabilities")
    graph("Identity", _class_index(graph, logits, model), name="class_index")
    is_whole = classes.dtype.kind in "iu"
    names = classes.astype(np.int64) if is_whole else classes.astype(str).astype(object)
    graph("Gather", names, "class_index", name="label")
    graph("Identity", _window(graph, scores, logits, model, placement), name="window")

    properties = {
        "classes": names.tolist(),
        "white": preprocessing.values.divisor(np.dtype("f4")),
        "working_size": None if model.scaling else preprocessing.image_shape,
        "scale": model.scaling and model.scaling.factor,
        "threshold": model.threshold and vars(model.threshold),
    }
    return graph.model(
        {"images": ("f4", input_shape)},
        {
            "label": (names.dtype, ["N"]),
            "probabilities": ("f4", ["N", len(classes)]),
            "class_index": ("i8", ["N"]),
            "window": ("f4", ["N", 4]),
        },
        {key: json.dumps(value) for key, value in properties.items()},
    )


def _scores(graph: Graph, x: str, model: Model, placement: Placement) -> list[str]:
    """`Model.window_scores`, as (N, outputs, rows, columns) for each network."""
    if not model.scaling:
        frame = model.preprocessing.image_shape
        return [network_scores(graph, x, net, frame) for net in model.networks]
    x = model.backbone.nodes(graph, x) if model.backbone else x
    counts = graph("Div", placement.content, model.scaling.grid.stride)
    return [network_scores(graph, x, net, any_size(net), counts) for net in model.networks]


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
    barred = np.where(np.arange(len(model.classes)) == but, _NEVER, 0.0)
    return graph("ArgMax", graph("Add", logits, barred), axis=1, keepdims=0)


def _window(
    graph: Graph, scores: list[str], logits: str, model: Model, placement: Placement
) -> str:
    """`winning_window`, as (N, 4)."""

    def floats(whole: str) -> str:
        return graph("Cast", whole, to=TensorProto.FLOAT)

    def twice(pair: str) -> str:
        return floats(graph("Concat", pair, pair, axis=0))

    # One factor for each output picks the scores that speak for the class that is looked for.
    factors: str | float = float(np.sign(model.link.scale))
    if len(model.classes) == 2:
        factors = float(np.sign(model.link.scale)) * (1 if sought_of_two(model) else -1)
    else:
        sought = graph("Reshape", _likeliest(graph, logits, model, model.background), [-1, 1, 1, 1])
        places = np.arange(len(model.classes))[None, :, None, None]
        factors = graph("Mul", floats(graph("Equal", sought, places)), factors)

    best = edges = None
    for net, own in zip(model.networks, scores, strict=True):
        flat = graph("Flatten", graph("ReduceSum", graph("Mul", own, factors), [1]))
        place, columns = graph("ArgMax", flat, axis=1), graph("Gather", graph("Shape", own), [3])
        row = graph("Div", place, columns)
        column = graph("Sub", place, graph("Mul", row, columns))
        side, stride = window_grid(model, net)
        starts = graph(
            "Mul", floats(graph("Concat", row, column, row, column, axis=1)), float(stride)
        )
        found, top = graph("Add", starts, [0.0, 0.0, side, side]), graph("ReduceMax", flat, [1])
        edges = graph("Where", graph("Greater", top, best), found, edges) if best else found
        best = graph("Max", top, best) if best else top
    size, content, corner = map(twice, placement)
    inside = graph("Min", graph("Max", graph("Sub", edges, corner), 0.0), content)
    return graph("Mul", inside, graph("Div", size, content))
