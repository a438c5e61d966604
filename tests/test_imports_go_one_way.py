import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parent.parent
CLASSIFIER = ("reports", "estimator", "fitting", "model", "views", "backbones", "data", "inputs")
TOP_DOWN = (
    "benchmarks",
    "theory",
    "poolcnn.cli",
    "poolcnn.files",
    *(f"poolcnn.classifier.{name}" for name in CLASSIFIER),
    "poolcnn.classifier.limits",
    "poolcnn.datasets",
    "poolcnn.training",
    "poolcnn.networks",
    "poolcnn.layers",
    "poolcnn.kernels",
)


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts)


def imported(path):
    """Also those that are imported inside a function, or for the type checker alone."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = name_of(path).rpartition(".")[0]
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


IMPORTS = {
    name_of(path): set(imported(path))
    for package in ("benchmarks", "theory", "poolcnn")
    for path in ROOT.glob(f"{package}/**/*.py")
}


def test_no_package_imports_one_above_it():
    for depth, package in enumerate(TOP_DOWN):
        modules = [module for module in IMPORTS if module.startswith(package)]
        assert modules
        for module in modules:
            assert not [n for n in IMPORTS[module] if n.startswith(TOP_DOWN[:depth])], module


def test_no_modules_of_the_classifier_import_each_other_in_a_circle():
    own = {name: IMPORTS[name] for name in IMPORTS if name.startswith("poolcnn.classifier")}
    assert set(own) < set(TopologicalSorter(own).static_order())  # it raises for a circle
