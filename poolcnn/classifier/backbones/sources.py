"""Where a backbone comes from: a folder, or Hugging Face at a fixed revision."""

import dataclasses
import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple

import safetensors.numpy

from .backbone import Backbone, import_runtime
from .dinov2 import Config

CONFIG, WEIGHTS = "config.json", "model.safetensors"
# DINOv2-small has 84 MiB. The next size would fit into no model file.
MAX_BYTES = 200 * 2**20


class Release(NamedTuple):
    """A revision of a repository on Hugging Face, with the SHA-256 of each file."""

    revision: str
    checksums: dict[str, str]


DEFAULT = "facebook/dinov2-small"
RELEASES = {
    DEFAULT: Release(
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        {
            CONFIG: "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d",
            WEIGHTS: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        },
    )
}


def load_backbone(source: bool | str | os.PathLike[str]) -> Backbone:
    """Read a backbone from a folder, or fetch it by name, once. True names the default."""
    import_runtime()  # before anything is downloaded
    if not (source is True or isinstance(source, str | os.PathLike)):
        raise ValueError(f"pretrained={source!r} is not True, False, a name or a folder")
    name = DEFAULT if source is True else os.fspath(source)
    if Path(name).is_dir() and source is not True:
        return _read(Path(name), Path(name).resolve().name)
    if known := [each for each in RELEASES if name in (each, each.partition("/")[2])]:
        return _read(_fetched(known[0]), known[0])
    raise ValueError(
        f"The backbone {name!r} is no folder, and not {' or '.join(RELEASES)}. A folder holds "
        f"the {CONFIG} and {WEIGHTS} of a DINOv2 network."
    )


def _fetched(name: str) -> Path:
    """The folder of a release in Hugging Face's cache."""
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise ImportError(
            "Fetching a backbone needs the extra `pretrained`; run: pip install huggingface_hub"
        ) from None
    release = RELEASES[name]
    for file, checksum in release.checksums.items():
        try:
            path = Path(hf_hub_download(name, file, revision=release.revision))
        except Exception as error:  # those of its HTTP client share no class with its own
            cause = " ".join(str(error).split())
            raise OSError(
                f"Cannot download {file} of {name} from Hugging Face ({cause}). Without a network, "
                f"save {CONFIG} and {WEIGHTS} from there in a folder, and name that folder."
            ) from error
        if hashlib.sha256(path.read_bytes()).hexdigest() != checksum:
            raise ValueError(
                f"{path.resolve()}: its SHA-256 does not match that of {file} in {name}; delete "
                "the file to fetch it again."
            )
    return path.parent


def _read(folder: Path, name: str) -> Backbone:
    text, size = (folder / CONFIG).read_bytes(), (folder / WEIGHTS).stat().st_size
    try:
        if size > MAX_BYTES:
            raise ValueError(f"its weights exceed the limit of {MAX_BYTES >> 20} MiB")
        settings = json.loads(text)
        if (settings["model_type"], settings["hidden_act"]) != ("dinov2", "gelu"):
            raise ValueError(f"{CONFIG} does not describe a DINOv2 network with GELU")
        sizes = {field.name: settings[field.name] for field in dataclasses.fields(Config)}
        config = Config(**sizes)
        tensors = safetensors.numpy.load_file(folder / WEIGHTS)
        if 4 * sum(each.size for each in tensors.values()) > MAX_BYTES:
            raise ValueError(f"as float32, its weights exceed the limit of {MAX_BYTES >> 20} MiB")
        return Backbone.of(name, config, tensors)
    except (KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
        cause = f"{CONFIG} lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{folder}: cannot read the backbone: {cause}") from None
