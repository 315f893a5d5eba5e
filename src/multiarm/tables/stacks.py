"""Several files or sheets as one table, with their columns matched by name."""

import bisect
import itertools
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from multiarm.checks import InputError
from multiarm.tables.cells import literal
from multiarm.tables.memory import Memory
from multiarm.tables.names import column_names, key
from multiarm.tables.scans import File


def stacked(parts: Mapping[str, File | Memory], naming: str | None) -> File | Memory:
    """If no part has the column `naming`, it is added, and holds each part's name."""
    places = [_places(part) for part in parts.values()]
    names = {
        alike: part.names[at[alike]]
        for part, at in zip(parts.values(), places, strict=True)
        for alike in at
    }
    columns = [[at.get(alike) for alike in names] for at in places]
    added = [] if naming is None or key(naming) in names else [naming]
    header = dict(enumerate([*names.values(), *added]))
    mark = "." if all(part.usual_mark for part in parts.values()) else None
    files = {name: part for name, part in parts.items() if isinstance(part, File)}
    if len(files) == len(parts) and not all(file.is_small for file in files.values()):
        return Stack(files, header, columns, mark)

    loaded = [part.loaded() for part in parts.values()]
    sizes = [len(part.position()) for part in loaded]
    cells = [np.concatenate([*map(Memory.cells, loaded, at)]) for at in zip(*columns, strict=True)]
    cells += [np.repeat(np.array([*parts], object), sizes) for _ in added]
    locate = lambda index: _located(index, sizes, [part.locate_kept for part in loaded])  # noqa: E731
    return Memory(header, dict(enumerate(cells)), locate, loaded[0].decimal, "the tables", mark)


def _places(part: File | Memory) -> dict[str, int]:
    places = {key(name): place for place, name in column_names(part.names).items()}
    if len(places) < len(part.names):
        raise InputError(f"Two columns of {part.label} have the same name. Rename one.")
    return places


def _located(index: int, sizes: list[int], parts: Sequence[Callable[[int], str]]) -> str:
    part = bisect.bisect([*itertools.accumulate(sizes)], index)
    return parts[part](index - sum(sizes[:part]))


class Stack(File):
    """`columns` gives, for each part, where it has each column of the whole."""

    def __init__(
        self,
        parts: dict[str, File],
        names: dict[int, str],
        columns: list[list[int | None]],
        usual_mark: str | None,
    ) -> None:
        self.parts, self.names, self._columns, self.usual_mark = parts, names, columns, usual_mark
        self.label, self.decimal = "the files", next(iter(parts.values())).decimal

    @property
    def scan(self) -> str:
        selects = []
        for (name, part), places in zip(self.parts.items(), self._columns, strict=True):
            cells = ["NULL" if place is None else f"c{place}" for place in places]
            listed = (f"{cell}::VARCHAR AS c{i}" for i, cell in enumerate([*cells, literal(name)]))
            selects.append(f"SELECT {', '.join(listed)} FROM {part.scan}")
        return f"({' UNION ALL '.join(selects)})"

    def mend(self) -> None:
        self._sizes()

    def locate(self, index: int) -> str:
        return _located(index, self._sizes(), [part.locate for part in self.parts.values()])

    def _sizes(self) -> list[int]:
        """Counting reads each part alone, which mends it or names its fault."""
        query = "SELECT count(*), count(COLUMNS(*)) FROM file"
        return [int(part.fetch(query)[0][0]) for part in self.parts.values()]
