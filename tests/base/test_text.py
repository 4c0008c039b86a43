import pytest

from dbt_why.base.text import decode
from dbt_why.runs.artifacts.decoding import open_utf8

TEXT = "\x1b[0m12:00:00  \x1b[31mcolumn “prix_é” costs 3 €\x1b[0m\n" * 20


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_text_reads_the_same_however_it_was_saved(encoding):
    assert decode(TEXT.encode(encoding)) == TEXT


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_a_log_that_was_saved_again_opens_as_utf8(tmp_path, encoding):
    (path := tmp_path / "dbt.log").write_bytes(TEXT.encode(encoding))
    with open_utf8(path) as stream:
        assert stream.read() == TEXT.encode()
