"""What is done to save room on large data changes no answer."""

import gzip
import pickle
import weakref

import numpy as np
import pytest

from cvboot.data.csv import file
from cvboot.data.csv.options import CsvOptions
from cvboot.data.reading import read_table
from cvboot.data.source import Wanted
from cvboot.formula.frame import gather
from cvboot.formula.model_frame import Formulas
from cvboot.formula.syntax import parse
from tests.support import answer, as_bytes, mixed_data

TEXT = as_bytes(mixed_data(0, 200))


@pytest.fixture
def spooled(monkeypatch):
    monkeypatch.setattr(file, "_BLOCK_BYTES", 1000)
    monkeypatch.setattr(file, "_STREAMED_BYTES", 3000)


@pytest.mark.parametrize(
    "data", [TEXT, gzip.compress(TEXT), mixed_data(0, 200).to_parquet()], ids=len
)
def test_a_long_stream_gives_the_same_answer_from_disk(data, request):
    expected = answer('cv - "y ~ x"', data)
    request.getfixturevalue("spooled")
    assert answer('cv - "y ~ x"', data) == expected


@pytest.mark.parametrize("room", [0, 1, 99])
def test_a_stream_stays_in_memory_where_the_disk_has_no_room(room, spooled, monkeypatch):
    append = file.Spool.append
    monkeypatch.setattr(
        file.Spool, "append", lambda self, data: self.size < room * 4000 and append(self, data)
    )
    content = file.Content.streamed("", [TEXT[:4000], TEXT[4000:5000], TEXT[5000:]])
    assert isinstance(content.store, file.Spool) == (room == 99)
    for each in (content, pickle.loads(pickle.dumps(content))):
        assert each.read(0, each.size) == TEXT


def test_dropping_rows_frees_the_columns_and_they_can_still_be_read(tmp_path):
    (tmp_path / "d.csv").write_text("x,y\n1,5\n2,\n3,7\n")
    table = read_table(tmp_path / "d.csv", None, Wanted(["x", "y"]), CsvOptions())
    whole = weakref.ref(table.column("x").base)
    frame = gather(table, [parse("x"), parse("y")])
    assert [missing.column for missing in frame.counts(table).missing] == ["y"]
    assert whole() is None
    np.testing.assert_array_equal(
        [table.column(name) for name in "xy"], [[1, 2, 3], [5, np.nan, 7]]
    )


@pytest.mark.parametrize(
    ("formulas", "unread"),
    [
        (["y ~ . - a - b"], {"a", "b"}),
        (["y ~ . - a - b", "y ~ . - b", "y ~ x"], {"b"}),
        (["y ~ . - a", "y ~ a"], set()),
        (["y ~ . - a + log(a)"], set()),
        (["y ~ x - a + ."], set()),
        (["y ~ .^2 - a"], set()),
        (["y ~ x * . - a"], set()),
        (["y ~ . - a + x:."], set()),
        (["y ~ . - a:b"], set()),
    ],
)
def test_a_column_that_no_formula_can_reach_is_not_read(formulas, unread):
    assert set(Formulas.parse(formulas, None, None, None, None).wanted().left_out) == unread
