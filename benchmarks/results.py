"""Jobs, and the append-only file that remembers which of them are done."""

import dataclasses
import importlib.metadata
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

VERSION = importlib.metadata.version("poolcnn")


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
        return {"task": self.function.__name__, "version": VERSION, "settings": self.settings}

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


def load(jobs: Sequence[Job], *paths: Path) -> list[Record]:
    """Return the records that the files hold for these jobs, in the order of the jobs."""
    outcomes = {}
    for path in filter(Path.exists, paths):
        for line in path.read_bytes().splitlines():
            try:
                entry = json.loads(line)
            except ValueError:
                continue  # torn by a kill; its job is simply not done
            if "result" in entry:
                outcomes[_to_json(entry.pop("job"))] = entry
    keys = [_to_json(job.identity) for job in jobs]
    return [Record(j, **outcomes[k]) for j, k in zip(jobs, keys, strict=True) if k in outcomes]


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
