import bz2
import errno
import gzip
import io
import json
import lzma
import os
import shutil
import struct
import tarfile
import zipfile

import pytest

from dbt_why.apps.eval.cases import find_cases
from dbt_why.apps.eval.replay import save_run
from dbt_why.base import limits
from dbt_why.errors import UnusableInput
from dbt_why.project.code import jinja, yaml_places
from dbt_why.project.code.sketch import Sketcher
from dbt_why.project.code.source import Source
from dbt_why.runs.sources.archive import unpack
from tests.made_up import outline, project
from tests.runs.sources.archives import DIVISION, LOG, RUN, entry, header, zipped

MB = limits.MB
COMPRESSIONS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lambda data: lzma.compress(data, preset=0)}


@pytest.fixture
def refusal(tmp_path):
    """Why an archive is refused, which must be before anything of it is written."""

    def refuse(data, name="run"):
        (tmp_path / name).write_bytes(data)
        with pytest.raises(UnusableInput) as raised:
            unpack(tmp_path / name, tmp_path / "into")
        assert not (tmp_path / "into").exists()
        return str(raised.value)

    return refuse


@pytest.mark.parametrize("compress", COMPRESSIONS.values(), ids=COMPRESSIONS)
@pytest.mark.parametrize(
    "make",
    [
        lambda: RUN + header("declared", size=2 * MB),
        lambda: RUN + entry("part", bytes(MB // 4)) * 5,
        lambda: RUN + header("folder", tarfile.DIRTYPE) * 2100,
        lambda: bytes(2 * MB),
    ],
    ids=["one member", "many members", "headers alone", "no tar"],
)
def test_a_compressed_file_past_the_size_limit(refusal, monkeypatch, compress, make):
    monkeypatch.setattr(limits, "ARCHIVE_BYTES", MB)
    assert "over the limit of 1 MB" in refusal(compress(make()))


def test_a_zip_past_the_size_limit(refusal, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_BYTES", MB)
    assert "over the limit of 1 MB" in refusal(zipped({"dbt.log": LOG, "a": bytes(MB)}))


def test_only_a_large_archive_is_held_to_the_ratio(refusal, explain, monkeypatch, tmp_path):
    data = zipped({"dbt.log": LOG, "a": bytes(2 * MB)})
    (tmp_path / "run.zip").write_bytes(data)
    assert outline(explain(tmp_path / "run.zip")) == DIVISION
    monkeypatch.setattr(limits, "ARCHIVE_BYTES_AT_ANY_RATIO", MB)
    assert "200 times its size" in refusal(data)


def test_a_zip_that_understates_a_size_writes_no_more_than_it_declares(tmp_path):
    data = bytearray(zipped({"dbt.log": bytes(MB)}))
    struct.pack_into("<I", data, data.rfind(b"PK\x01\x02") + 24, 10)
    (tmp_path / "run.zip").write_bytes(data)
    with pytest.raises(UnusableInput, match="damaged"):
        unpack(tmp_path / "run.zip", tmp_path / "into")
    assert (tmp_path / "into/dbt.log").stat().st_size <= 10


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_zip_whose_expansion_cannot_be_bounded(refusal, method):
    assert "not packed with deflate" in refusal(zipped({"dbt.log": LOG}, method))


@pytest.mark.parametrize(
    ("size", "stored", "reason"), [(1 << 40, 0, "over the limit of 2,048 MB"), (9000, 9000, "contradict")]
)
def test_a_sparse_member(refusal, size, stored, reason):
    pax = {"GNU.sparse.map": f"0,{stored}", "GNU.sparse.realsize": str(size)}
    assert reason in refusal(RUN + header("sparse", pax_headers=pax))


def test_a_negative_size_does_not_lead_back_to_the_same_header(refusal):
    assert "damaged" in refusal(RUN + header("back", pax_headers={"size": "-1536"}))


@pytest.mark.parametrize("kind", [tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.GNUTYPE_LONGNAME])
@pytest.mark.parametrize("before", [b"", RUN], ids=["first", "later"])
def test_a_huge_tar_header(refusal, kind, before):
    assert "headers over the limit" in refusal(before + entry("header", b"a" * MB, kind) + RUN)


def test_a_huge_zip_index(refusal, monkeypatch):
    monkeypatch.setattr(limits, "ZIP_INDEX_BYTES", 1000)
    assert "headers over the limit" in refusal(zipped(dict.fromkeys(map(str, range(50)), "")))


@pytest.mark.parametrize(
    "data",
    [
        RUN + header("folder", tarfile.DIRTYPE) * 10,
        RUN + header("link", tarfile.SYMTYPE, linkname="x") * 10,
        RUN + entry("a/" * 10 + "file"),
        zipped({f"{number}/": "" for number in range(11)}),
    ],
    ids=["folders", "links", "folders without entries", "zip"],
)
def test_folders_and_links_count_as_files(refusal, monkeypatch, data):
    monkeypatch.setattr(limits, "ARCHIVE_FILES", 10)
    assert "over 10 files and folders" in refusal(data)


def test_an_xz_with_a_large_dictionary(refusal, monkeypatch):
    monkeypatch.setattr(limits, "XZ_MEMORY_BYTES", MB)
    assert "too much memory" in refusal(lzma.compress(RUN))


def test_names_that_cannot_be_written_cost_only_their_own_files(tmp_path):
    unusable = ["a/" * 1500 + "b", "a/" * 50 + "b", "n" * 300, "é\0b", "file/below", "folder"]
    (tmp_path / "run").write_bytes(b"".join(map(entry, ["file", "folder/\udcff", *unusable])) + RUN)
    written = [path.relative_to(tmp_path / "into").as_posix() for path in unpack(tmp_path / "run", tmp_path / "into")]
    assert written == ["file", "folder/\ufffd", "logs/dbt.log"]


def test_a_zip_with_a_name_that_is_not_the_utf8_it_claims(refusal):
    assert "damaged" in refusal(zipped({"é": ""}).replace("é".encode(), b"\xff\xff"))


def test_a_full_disk_is_not_called_damage(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(shutil, "copyfileobj", full)
    (tmp_path / "run").write_bytes(RUN)
    with pytest.raises(UnusableInput, match="no room"):
        unpack(tmp_path / "run", tmp_path / "into")


def test_an_archive_in_an_archive_is_named_and_not_opened(explain, tmp_path):
    (tmp_path / "run.zip").write_bytes(zipped({"inner.tgz": gzip.compress(RUN)}))
    with pytest.raises(UnusableInput, match=r"holds another archive; unpack it and name inner\.tgz"):
        explain(tmp_path / "run.zip")


@pytest.mark.parametrize("compress", COMPRESSIONS.values(), ids=COMPRESSIONS)
def test_a_compressed_log_on_standard_input(explain, monkeypatch, compress):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(compress(LOG.encode()))))
    assert outline(explain("-")) == DIVISION


@pytest.mark.parametrize(("source", "reason"), [("/dev/zero", "limit of 1 MB"), ("file:///dev/zero", "not a regular")])
def test_an_endless_source(explain, monkeypatch, source, reason):
    monkeypatch.setattr(limits, "CONSOLE_BYTES", MB)
    with pytest.raises(UnusableInput, match=reason):
        explain(source)


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_pipe_in_place_of_a_file_is_not_opened(library, tmp_path, scheme):
    folder = project(tmp_path / "shop", LOG)
    (folder / "models").mkdir()
    for name in ("target/manifest.json", "target/run_results.json", "models/orders.sql", "logs/dbt.log.1"):
        os.mkfifo(folder / name)
    save_run(f"{scheme}{folder}", None, tmp_path / "case", library)
    assert "division by zero" in (tmp_path / "case/project/logs/dbt.log").read_text()


def test_a_pipe_is_no_archive_of_cases(tmp_path):
    os.mkfifo(tmp_path / "cases.tar")
    with pytest.raises(UnusableInput, match="not a regular file"):
        find_cases(tmp_path, tmp_path / "scratch")


def test_labels_past_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SOURCE_FILE_BYTES", 10)
    (tmp_path / "expected.json").write_text(json.dumps({"failures": []}))
    with pytest.raises(UnusableInput, match="over the limit"):
        find_cases(tmp_path, tmp_path / "scratch")


def test_a_manifest_too_large_to_save(library, case, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SAVED_JSON_BYTES", 1000)
    with pytest.raises(UnusableInput, match=r"manifest\.json, to be saved"):
        save_run(str(case("upstream-rename") / "project"), None, tmp_path / "saved", library)
    assert not (tmp_path / "saved").exists()


def test_deep_json_is_a_damaged_file_beside_good_ones(explain, library, tmp_path):
    deep = '{"a":' + "[" * 100_000 + "]" * 100_000 + "}"
    folder = project(tmp_path / "shop", f"{LOG}{deep}\n", deep)
    (folder / "target/manifest.json").write_text(deep)
    report = explain(folder)
    assert outline(report) == DIVISION
    assert sum("is damaged" in note for note in report.notes) == 2
    save_run(str(folder), None, tmp_path / "case", library)
    assert not (tmp_path / "case/project/target").exists()


@pytest.mark.parametrize(("depth", "read"), [(50, ["x"]), (51, []), (100_000, [])])
def test_deep_yaml(depth, read):
    found = yaml_places.items(Source("schema.yml", "[" * depth + "x" + "]" * depth))
    assert [item.value for item in found] == read


@pytest.mark.parametrize("bomb", ["&a [*a, *a]", "&a [x, *a, *a]", "&a {b: *a, c: *a}"])
def test_yaml_aliases_are_followed_only_so_far(monkeypatch, bomb):
    monkeypatch.setattr(limits, "YAML_NODES", 1000)
    found = yaml_places.items(Source("schema.yml", f"name: shop\nbomb: {bomb}"))
    assert found[1].value == "shop" and len(found) < 1000


def test_yaml_with_too_many_nodes(monkeypatch):
    monkeypatch.setattr(limits, "YAML_NODES", 1000)
    assert not yaml_places.items(Source("schema.yml", "- a\n" * 1000))


@pytest.mark.parametrize(
    ("template", "most"),
    [
        (lambda n: "{% if a %}" * n + "{% endif %}" * n, 50),
        (lambda n: "{% for a in b %}" * n + "{% endfor %}" * n, 8),
        (lambda n: "{{ " + "f(" * n + ")" * n + " }}", 50),
        (lambda n: "{{a}}" * n, 1000),
    ],
    ids=["blocks", "loops", "brackets", "tokens"],
)
def test_jinja_is_read_up_to_the_limit(monkeypatch, template, most):
    monkeypatch.setattr(limits, "JINJA_TOKENS", 3000)
    assert jinja.tree(Source("a.sql", template(most)))
    assert not jinja.tree(Source("a.sql", template(most + 1)))


def test_loops_that_multiply_past_any_real_model_give_no_sketch():
    sketcher = Sketcher(".".join, lambda _: [], "this", incremental=False)
    loop = f"{{% for a in {list(range(200))} %}}"

    def sketches(depth):
        return list(sketcher.sketches(Source("a.sql", loop * depth + "x" + "{% endfor %}" * depth)))

    assert sketches(2)[0] == "x" * 200**2
    assert sketches(4) == []
