"""A result as an .npz file: JSON and plain arrays, with no pickle. The manual has the format."""

import dataclasses
import inspect
import io
import json
import math
import zipfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from multiarm.checks import InputError, show

FORMAT, VERSION, HEADER = "multiarm result", 1, "result.json"
MOST_UNPACKED, MOST_PACKING = 2**26, 200  # past these bytes, a file may unpack to this multiple


class Described(SimpleNamespace):
    """What a saved result knows of its problem or its bandit. Their code is not saved."""

    def __str__(self) -> str:
        return self.text


_PLAIN: dict[str, Any] = {"float": float, "tuple": tuple, "dict": dict, "Described": Described}


def write(path: Path, result: Any) -> None:
    arrays: dict[str, Any] = {}

    def encoded(value: Any, place: str) -> Any:
        match value:
            case np.generic():
                return encoded(value.item(), place)
            case float() if not math.isfinite(value):
                return {"float": str(value)}
            case None | str() | int() | float():
                return value
            case np.ndarray():
                arrays[place[1:]] = value
                return {"array": place[1:]}
            case list():
                return [encoded(each, f"{place}/{at}") for at, each in enumerate(value)]
            case tuple():
                return {"tuple": encoded([*value], place)}
        if fields := _fields(value):
            content: Any = {key: encoded(each, f"{place}/{key}") for key, each in fields.items()}
        else:  # pairs, since an arm may be a number
            content = [*zip(encoded([*value], ""), encoded([*value.values()], place), strict=True)]
        return {type(value).__name__: content}

    header = json.dumps({"format": FORMAT, "version": VERSION, "result": encoded(result, "")})
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), header)  # undated, so the same bytes each time
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def _fields(value: Any) -> dict[str, Any]:
    """What is saved of a result or a part of one. A mapping has none."""
    if isinstance(value, Described):
        return vars(value)
    declared = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    fields = {each.name: getattr(value, each.name) for each in declared}
    fields |= getattr(value, "_stored", dict)()
    if "policy" in fields:
        fields["policy"] = str(fields["policy"])
    if (bandit := fields.get("bandit")) is not None:
        known = {name: getattr(bandit, name) for name in ("arms", "goal", "counts", "values")}
        name = str(bandit.policy)
        fields["bandit"] = Described(text=f"a bandit under {name}", policy=name, **known)
    return fields


def read(path: Path, kind: Callable[[str], Any]) -> Any:
    """`kind` gives the class for a name, and only those are ever made."""
    name = show(path.name)
    if not path.is_file():
        raise InputError(f"There is no file {show(str(path))}. Check its name and folder.")
    foreign = InputError(f"{name} is not a saved result. Give a file from result.save('r.npz').")
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise foreign
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > max(MOST_UNPACKED, MOST_PACKING * path.stat().st_size):
                raise InputError(
                    f"{name} unpacks to {size:,} bytes, over {MOST_PACKING} times its size, which "
                    "is the limit. Give the file as it was saved."
                )
            header = json.loads(archive.read(HEADER)) if HEADER in archive.namelist() else None
            if not isinstance(header, dict) or header.get("format") != FORMAT:
                raise foreign
            if header["version"] != VERSION:
                raise InputError(
                    f"{name} is at version {show(header['version'])} of the format, but this "
                    f"release reads version {VERSION}. Upgrade multiarm."
                )
            result = _decoded(header["result"], archive, kind)
        result.summary()  # so that parts that do not fit together fail here
    except InputError:
        raise
    except Exception as error:  # zipfile, json and NumPy raise many kinds
        raise InputError(
            f"{name} is damaged or cut short ({type(error).__name__}: {show(str(error))}). "
            "Copy it or save it again."
        ) from error
    return result


def _decoded(value: Any, archive: zipfile.ZipFile, kind: Callable[[str], Any]) -> Any:
    if isinstance(value, list):
        return [_decoded(each, archive, kind) for each in value]
    if not isinstance(value, dict):
        return value
    ((name, content),) = value.items()
    if name == "array":  # a member's checksum is tested only if it is read whole
        return np.load(io.BytesIO(archive.read(f"{content}.npy")), allow_pickle=False)
    made = _PLAIN.get(name) or kind(name)
    if not isinstance(content, dict):
        return made(_decoded(content, archive, kind))
    # A later release may have added fields.
    known = content if made is Described else inspect.signature(made).parameters
    return made(**{key: _decoded(content[key], archive, kind) for key in content if key in known})
