import polars as pl
import pytest

from fairdue import InputError
from fairdue.tables import csv_bytes, read_table, write_table

NAMES = ["=1+1", "'=1+1", "@x", "-x", "+1-2", "{=1}", "<script>", 'a "b", c', "a\nb", "007", "Île"]


def test_formulas_stay_text_and_numbers_stay_numbers():
    frame = pl.DataFrame({"=a": ["=1+1", "\t@x", "-12.50"], "b": [-1.5, None, 2]})
    assert csv_bytes(frame) == b"'=a,b\n'=1+1,-1.5\n'\t@x,\n-12.50,2.0\n"


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "xlsx"])
def test_what_is_written_reads_back(tmp_path, suffix):
    frame = pl.DataFrame({"=name": NAMES, "value": [-i / 8 for i in range(len(NAMES))]})
    write_table(frame, tmp_path / f"t.{suffix}")
    assert read_table(tmp_path / f"t.{suffix}", text=["=name"]).frame.equals(frame)


def test_an_unknown_format_writes_nothing(tmp_path):
    with pytest.raises(InputError, match=r"End it in \.csv"):
        write_table(pl.DataFrame({"a": [1]}), tmp_path / "t.doc")
    assert not list(tmp_path.iterdir())
