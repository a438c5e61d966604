"""Model files: safetensors, with everything but the weights as JSON in the metadata."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from ..atomic import PathLike, write_atomically
from ..checks import whole
from ..classifier.model.model import Model
from ..endings import MODEL, check_ending
from ..networks.network import Network
from .migrations import MIGRATIONS
from .network_records import Record, Tensors, build_network, describe_network
from .records import build_model, describe_model
from .schema import checked

# The estimator brings scikit-learn, Flax and optax with it, so it is imported where it is needed.
if TYPE_CHECKING:
    from ..classifier.estimator import PoolCNNClassifier

FORMAT_VERSION = 4
MAX_BYTES = 256 * 2**20

_KEY = "poolcnn"  # one entry, because safetensors writes several in a random order


def save(model: "PoolCNNClassifier | Network", path: PathLike) -> None:
    """Write a fitted classifier or a network to one safetensors file.

    An existing file is replaced only once the new one is complete.
    """
    tensors: Tensors = {}
    record = _describe(model, tensors)
    check_ending(path, MODEL)
    text = json.dumps({"version": FORMAT_VERSION, **record}, default=_plain)
    content = safetensors.numpy.save(tensors, {_KEY: text})
    try:
        _check_size(len(content))
        # Never replace a file with one that cannot be opened.
        _build(checked(json.loads(text)), tensors)
    except ValueError as error:
        raise ValueError(f"{path}: cannot save the model: {error}") from None
    write_atomically(path, content)


def load(path: PathLike) -> "PoolCNNClassifier | Network":
    """Open a file that `save` wrote, in this release or an earlier one. It runs no code from it.

    Raises:
        OSError: If the file cannot be opened.
        ValueError: If it is damaged, is no poolcnn model, is newer, or is beyond the limits.
    """
    with _naming_the_cause(path):
        return _build(*_read(path))


def load_model(path: PathLike) -> Model:
    """Open a classifier's file as a plain `Model`, which needs far fewer imports than `load`."""
    with _naming_the_cause(path):
        record, tensors = _read(path)
        if "network" not in record:
            return build_model(record["classifier"], tensors)
    raise ValueError(
        f"{path}: this is a bare Network, without classes; open it with poolcnn.load in Python."
    )


def _describe(model: "PoolCNNClassifier | Network", tensors: Tensors) -> Record:
    if isinstance(model, Network):
        return {"network": describe_network(model, tensors, "0")}
    from ..classifier.estimator import PoolCNNClassifier
    from .estimator_records import describe_params

    if not isinstance(model, PoolCNNClassifier):
        raise TypeError(
            f"save(model, path) takes a PoolCNNClassifier or a Network, got {type(model).__name__}"
        )
    return {
        "classifier": describe_model(model.model_, tensors) | {"params": describe_params(model)}
    }


def _build(record: Record, tensors: Tensors) -> "PoolCNNClassifier | Network":
    if "network" in record:
        return build_network(record["network"], tensors, "0")
    model = build_model(record["classifier"], tensors)
    from .estimator_records import build_classifier

    return build_classifier(record["classifier"]["params"], model)


@contextmanager
def _naming_the_cause(path: PathLike) -> Iterator[None]:
    try:
        yield
        return
    except safetensors.SafetensorError as error:
        cause = f"it is truncated or is no model file ({error})"
    except (
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        OverflowError,
        json.JSONDecodeError,
    ) as error:
        cause = f"its description is damaged ({type(error).__name__}: {error})"
    except ValueError as error:
        cause = str(error)
    raise ValueError(f"{path}: cannot load the model: {cause}") from None


def _read(path: PathLike) -> tuple[Record, Tensors]:
    """The file's record and tensors, in the form of the current version."""
    Path(path).open("rb").close()  # safetensors' own errors do not name the file
    _check_size(Path(path).stat().st_size)
    with safetensors.safe_open(path, "numpy") as file:
        if _KEY not in (file.metadata() or {}):
            raise ValueError("it is a safetensors file that poolcnn did not write")
        record = json.loads(file.metadata()[_KEY])
        if whole("version", record["version"]) > FORMAT_VERSION:
            raise ValueError(
                f"it has format version {record['version']}, and this release reads up to "
                f"{FORMAT_VERSION}; upgrade poolcnn"
            )
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    for version in range(record["version"], FORMAT_VERSION) if "classifier" in record else ():
        MIGRATIONS[version](record["classifier"], tensors)
    return checked(record), tensors


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"A model file holds numbers and text, and cannot hold {value!r}")
