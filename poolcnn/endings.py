"""What a file's name says that it holds."""

from pathlib import Path

from .atomic import PathLike

IMAGE_ENDINGS = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".btf", ".bmp", ".webp", ".gif"),
    *(".avif", ".heic", ".heif", ".jp2", ".j2k", ".jpf", ".jpx", ".pgm", ".ppm", ".pbm", ".pnm"),
)
MODEL, ONNX = ".safetensors", ".onnx"

_CONTENTS = {
    MODEL: "a poolcnn model, which fit and save write",
    ONNX: "an ONNX file, which export makes from a saved model",
} | dict.fromkeys(IMAGE_ENDINGS, "an image")


def is_image_name(path: Path) -> bool:
    """Whether the name ends as an image file's does."""
    return path.suffix.lower() in IMAGE_ENDINGS


def check_ending(path: PathLike, own: str) -> None:
    """Refuse to write under the name of another kind of file, which might also replace one."""
    ending = Path(path).suffix.lower()
    if ending != own and ending in _CONTENTS:
        raise ValueError(f"{path}: this names {_CONTENTS[ending]}; end the name in {own}.")
