import pkgutil
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/coverage.md").read_text("utf-8")
ROWS = [line.split(" | ") for line in PAGE.splitlines() if line.startswith("| ")]
COUNTS = {"Definition": 5, "Theorem": 1, "Lemma": 18, "Remark": 10, "Figure": 8, "Table": 3}


def test_every_numbered_item_has_a_row():
    for kind, count in COUNTS.items():
        cells = " ".join(row[0] for row in ROWS if row[0].startswith(f"| {kind}"))
        assert set(map(int, re.findall(r"\d+", cells))) == set(range(1, count + 1)), kind


def test_every_function_check_and_test_that_it_names_exists():
    for name in set(re.findall(r"`((?:theory|poolcnn)\.[\w.]+)`", PAGE)):
        pkgutil.resolve_name(name.replace(".", ":", 1))
    files = [*ROOT.glob("theory/checks/*.py"), *ROOT.glob("tests/**/test_*.py")]
    source = "".join(file.read_text("utf-8") for file in files)
    known = {*re.findall(r"^def (\w+)", source, re.MULTILINE), *(file.stem for file in files)}
    named = set(re.findall(r"`(\w+)`", " ".join(row[-1] for row in ROWS)))
    assert len(named) > 30
    assert not named - known
