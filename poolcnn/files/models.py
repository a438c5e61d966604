"""Model files: safetensors, with everything but the weights as JSON in the metadata."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from ..atomic import PathLike, write_atomically
from ..classifier.estimator import PoolCNNClassifier
from ..endings import MODEL, check_ending
from ..networks.network import Network
from . import records

FORMAT_VERSION = 1
MAX_BYTES = 256 * 2**20

_KEY = "poolcnn"  # one entry, because safetensors writes several in a random order


def save(model: PoolCNNClassifier | Network, path: PathLike) -> None:
    """Write a fitted classifier or a network to one safetensors file.

    An existing file is replaced only once the new one is complete.
    """
    tensors: records.Tensors = {}
    if isinstance(model, Network):
        record = {"network": records.describe_network(model, tensors, "0")}
    elif isinstance(model, PoolCNNClassifier):
        record = {"classifier": records.describe_classifier(model, tensors)}
    else:
        raise TypeError(
            f"save(model, path) takes a PoolCNNClassifier or a Network, got {type(model).__name__}"
        )
    check_ending(path, MODEL)
    text = json.dumps({"version": FORMAT_VERSION, **record}, default=_plain)
    content = safetensors.numpy.save(tensors, {_KEY: text})
    try:
        _check_size(len(content))
        _build(json.loads(text), tensors)  # never replace a file with one that cannot be opened
    except ValueError as error:
        raise ValueError(f"{path}: cannot save the model: {error}") from None
    write_atomically(path, content)


def load(path: PathLike) -> PoolCNNClassifier | Network:
    """Open a file that `save` wrote, in this release or an earlier one. It runs no code from it.

    Raises:
        OSError: If the file cannot be opened.
        ValueError: If it is damaged, is no poolcnn model, is newer, or is beyond the limits.
    """
    Path(path).open("rb").close()  # safetensors' own errors do not name the file
    try:
        _check_size(Path(path).stat().st_size)
        with safetensors.safe_open(path, "numpy") as file:
            record = _versioned_record(file.metadata() or {})
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        return _build(record, tensors)
    except safetensors.SafetensorError as error:
        cause = f"it is truncated or is no model file ({error})"
    except (LookupError, TypeError, AttributeError, RecursionError, json.JSONDecodeError) as error:
        cause = f"its description is damaged ({type(error).__name__}: {error})"
    except ValueError as error:
        cause = str(error)
    raise ValueError(f"{path}: cannot load the model: {cause}")


def _versioned_record(metadata: dict[str, str]) -> dict[str, Any]:
    if _KEY not in metadata:
        raise ValueError("it is a safetensors file that poolcnn did not write")
    record = json.loads(metadata[_KEY])
    if record["version"] > FORMAT_VERSION:
        raise ValueError(
            f"it has format version {record['version']}, and this release reads up to "
            f"{FORMAT_VERSION}; upgrade poolcnn"
        )
    return record


def _build(record: dict[str, Any], tensors: records.Tensors) -> PoolCNNClassifier | Network:
    if "network" in record:
        return records.build_network(record["network"], tensors, "0")
    return records.build_classifier(record["classifier"], tensors)


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"A model file holds numbers and text, and cannot hold {value!r}")
