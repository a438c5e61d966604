"""Jobs, and the append-only file that remembers which of them are done.

Each line names the code that made it. A run reuses only what the present code made. The results of
other code stay in the file, and a report can ask for them.
"""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[1]
PACKAGES = ("poolcnn", "theory", "benchmarks")


def fingerprint(checkout: Path) -> str:
    """Return a name for the Python source of a checkout, which any edit changes."""
    files = (file for package in PACKAGES for file in (checkout / package).rglob("[!.]*.py"))
    source = {file.relative_to(checkout).as_posix(): file.read_text("utf-8") for file in files}
    return hashlib.sha256(json.dumps(source, sort_keys=True).encode()).hexdigest()[:12]


CODE = fingerprint(CHECKOUT)
LATEST = "latest"
"""In place of a code's name: the present code if a file has its results, else the last to write."""


@dataclasses.dataclass(frozen=True)
class Job:
    """The call `function(**settings)`, which returns a dict of plain values.

    Attributes:
        function: Its result must depend on the settings alone.
        settings: Plain values, dataclasses and scikit-learn estimators, the seed among them. A
            dataclass field with `repr=False` reaches the function but is not recorded, so bulky
            data can travel beside their checksum.
        labels: Names for reports and progress lines. They are not part of the job's identity.
    """

    function: Callable[..., dict[str, Any]]
    settings: dict[str, Any]
    labels: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def identity(self) -> dict[str, Any]:
        """All that must agree for a recorded result to count as this job's."""
        return {"task": self.function.__name__, "version": CODE, "settings": self.settings}

    def __str__(self) -> str:
        shown = self.labels or self.settings
        return " ".join(f"{name}={value}" for name, value in shown.items())


@dataclasses.dataclass(frozen=True)
class Record:
    """A finished job. `record[name]` is the result, label or setting of that name."""

    job: Job
    result: dict[str, Any]
    seconds: float
    hardware: str
    code: str = CODE

    def __getitem__(self, name: str) -> Any:
        return (self.job.settings | self.job.labels | self.result)[name]


def select(records: Iterable[Record], **wanted: Any) -> list[Record]:
    """Return the records that have the wanted values, as in `select(records, n=200)`."""
    return [r for r in records if all(r[name] == value for name, value in wanted.items())]


def append(path: Path, job: Job, outcome: dict[str, Any]) -> None:
    """Add one line of JSON: the job's identity and its outcome, a `result` or a `failure`."""
    line = _to_json({"job": job.identity} | outcome) + "\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        # A killed run may have left half a line, which must not swallow this one.
        file.seek(max(file.tell() - 1, 0))
        torn = file.read(1) not in (b"", b"\n")
        file.write(b"\n" * torn + line.encode())


def load(jobs: Sequence[Job], *paths: Path, code: str | None = None) -> list[Record]:
    """Return the records that the files hold for these jobs, in the order of the jobs.

    `code` is a fingerprint or `LATEST`; by default, only the present code's results count.
    """
    lines = [line for path in paths for line in stored(path, code)]
    present = {_to_json(line["job"]): line for line in lines if code_of(line) == CODE}
    others = [line for line in reversed(lines) if code_of(line) != CODE]
    records = []
    for job in jobs:
        key = _to_json(job.identity)
        line = present.get(key) or _last_alike(json.loads(key), others)
        if line:
            outcome = line["result"], line["seconds"], line["hardware"]
            records.append(Record(job, *outcome, code_of(line)))
    return records


def stored(path: Path, code: str | None = None) -> list[dict[str, Any]]:
    """Return the lines of a file that hold the results of one code, chosen as in `load`."""
    lines = _finished(path)
    if code == LATEST and lines:
        code = CODE if CODE in map(code_of, lines) else code_of(lines[-1])
    return [line for line in lines if code_of(line) == (code or CODE)]


def code_of(line: dict[str, Any]) -> str:
    """Return the code that made a line: a fingerprint, or "0.1.0" if that release wrote it."""
    return line["job"]["version"]


def inventory(path: Path) -> list[str]:
    """Return a sentence on the results of other code in a file, if it has any."""
    others = dict.fromkeys(code_of(line) for line in _finished(path) if code_of(line) != CODE)
    sentence = f"{path} keeps the results of other code: {', '.join(others)}."
    return [f"{sentence} --report-only CODE shows them."] if others else []


def provenance(codes: Iterable[str]) -> list[str]:
    """Return a report's warning, if any of its figures come from other code than the present."""
    others = ", ".join(sorted(set(codes) - {CODE}))
    warning = f"**This report shows results of other code ({others}) than the present ({CODE}).**"
    return [warning] if others else []


def _finished(path: Path) -> list[dict[str, Any]]:
    lines = []
    for text in path.read_bytes().splitlines() if path.exists() else []:
        try:
            lines.append(json.loads(text))
        except ValueError:
            continue  # torn by a kill; its job is simply not done
    return [line for line in lines if "result" in line]


def _last_alike(job: dict[str, Any], newest_first: Sequence[dict[str, Any]]) -> dict | None:
    return next((line for line in newest_first if _alike(job, line["job"])), None)


def _alike(ours: Any, theirs: Any) -> bool:
    """Whether other code, asked for the same thing, could have recorded it so.

    It may have had more or fewer parameters, and its training recipe is part of that code.
    """
    if not (isinstance(ours, dict) and isinstance(theirs, dict)) or ours == theirs:
        return ours == theirs
    shared = (ours.keys() & theirs.keys()) - {"version", "recipe"}
    return bool(shared) and all(_alike(ours[name], theirs[name]) for name in shared)


def _to_json(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=_describe)


def _describe(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.repr}
        return {type(value).__name__: fields}
    if hasattr(value, "get_params"):
        return {type(value).__name__: value.get_params(deep=False)}
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"Cannot record {value!r}. Use plain values, dataclasses or estimators.")
