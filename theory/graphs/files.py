"""Reading a stranger's ONNX file, with its external data, into one model."""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import ModelProto, TensorProto, external_data_helper
from onnx.checker import ValidationError

from .functions import check_calls
from .nodes import find_all

LARGEST_MODEL = 2**31 - 1  # bytes: protobuf holds no more in one message


def read_model(path: Path, output: Path | None) -> ModelProto:
    """The model with all its weights. `output` is refused if it is one of the model's files."""
    if path.exists() and not path.is_file():
        raise ValueError("this is a folder or a device; give the name of an ONNX file")
    check_size(path.stat().st_size)
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError:
        raise ValueError("this is not an ONNX file, or it is cut short") from None

    tensors = list(filter(external_data_helper.uses_external_data, find_all(model, TensorProto)))
    sources = [_external_source(tensor, path.parent) for tensor in tensors]
    check_size(path.stat().st_size + sum(size for _, size in sources))
    if output and output.exists() and any(map(output.samefile, [path, *dict(sources)])):
        raise ValueError(f"the output {output} is a file of this model; give it another name")
    try:
        for tensor in tensors:
            external_data_helper.load_external_data_for_tensor(tensor, str(path.parent))
            tensor.data_location = TensorProto.DEFAULT
            del tensor.external_data[:]
    except ValidationError as error:
        raise ValueError(f"cannot read its external data: {error}") from None
    return model


def check_size(size: int, what: str = "the model") -> None:
    """Refuse a number of bytes that one ONNX file cannot hold."""
    if size > LARGEST_MODEL:
        raise ValueError(f"{what} takes {size / 2**30:,.1f} GiB, and the limit is 2 GiB")


def check_whole(model: ModelProto) -> None:
    """Refuse a model that breaks ONNX's rules, or whose weights are still in other files."""
    if not model.HasField("graph"):
        raise ValueError("this is not an ONNX model: it holds no graph")
    if any(map(external_data_helper.uses_external_data, find_all(model, TensorProto))):
        raise ValueError("the model's external data is not loaded; pass the path of its file")
    check_calls(model)
    try:
        onnx.checker.check_model(model)
    except (ValidationError, UnicodeDecodeError) as error:
        cause = " ".join(str(error).split())
        raise ValueError(f"this is not a valid ONNX model: {cause}") from None


def _external_source(tensor: TensorProto, folder: Path) -> tuple[Path, int]:
    """The file that holds a tensor, and the most bytes that will be read from it."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = str(entries.get("location", ""))
    source = (folder / location).resolve()
    if not source.is_relative_to(folder.resolve()):
        raise ValueError(
            f"its external data {location!r} lies outside the model's folder; "
            "copy it into that folder"
        )
    if not source.is_file():
        raise ValueError(f"its external data {location!r} is missing from the model's folder")
    return source, max(int(entries.get("length", 0)), 0) or source.stat().st_size
