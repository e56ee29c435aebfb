"""Read bytes as a file, without running a model on them."""

import tempfile
from pathlib import Path

import pytest

from cvboot.data.csv.file import load
from cvboot.data.csv.options import CsvOptions
from cvboot.data.csv.source import read_csv
from cvboot.data.source import Wanted
from cvboot.errors import FileError
from tests.support import as_bytes


def source_of(data, *names, labels=(), **options):
    """For files of up to 1 MiB, which are held in memory."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        path.write_bytes(as_bytes(data))
        return read_csv(
            load(path, options.get("encoding")), Wanted(names, labels), CsvOptions(**options)
        )


def values(column):
    """Numbers, or labels with None where missing."""
    if hasattr(column, "levels"):
        return [column.levels[code] if code >= 0 else None for code in column.codes]
    return column.tolist()


def read(data, name="x", **options):
    return values(source_of(data, name, **options).typed(name))


def complaint(data, *names):
    with pytest.raises(FileError) as caught:
        source = source_of(data, *names)
        for name in names:
            source.typed(name)
    return f"{caught.value.message} {caught.value.hint}"


def column(*cells):
    """A file whose column x has these cells."""
    return "id,x\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells))
