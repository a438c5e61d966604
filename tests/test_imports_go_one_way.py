import ast
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parent.parent
TOP_DOWN = (
    "benchmarks",
    "theory",
    "poolcnn.cli",
    "poolcnn.files",
    "poolcnn.classifier",
    "poolcnn.training",
    "poolcnn.networks",
    "poolcnn.layers",
    "poolcnn.kernels",
)


def imported(path):
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_no_package_imports_one_above_it():
    for depth, package in enumerate(TOP_DOWN):
        paths = list(ROOT.joinpath(*package.split(".")).rglob("*.py"))
        assert paths
        for path in paths:
            assert not [name for name in imported(path) if name.startswith(TOP_DOWN[:depth])], path
