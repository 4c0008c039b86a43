import json
import shutil
from pathlib import Path
from random import Random

import pytest
import sqlglot
import yaml

from evals.project_files import PROJECTS
from evals.trial.__main__ import as_json, as_text, main
from evals.trial.fault import Edit, Fault, Root, root_of
from evals.trial.marks import Mark, figures, root_marks
from evals.trial.mutations import Mutation, mutations
from evals.trial.play import Played
from evals.trial.subject import copy_subject

MODEL = """{{ config(materialized='table') }}
select distinct o.id, cast(o.total as integer) as total,
    case when o.state = 'paid' then 1 when o.state = 'open' then 2 else 0 end as rank_of_state
from {{ ref('orders') }} as o
left join {{ ref('shops') }} as s on s.id = o.shop_id and s.is_open
where o.total between 1 and 9 and o.id in (select id from {{ ref('kept') }} group by id, shop_id)
union all
select 1, 2, 3
"""


def changed(template: str, kind: str) -> list[str]:
    return [" ".join(found.apply(template).split()) for found in mutations(template, Random(1)) if found.kind == kind]


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("delete-distinct", "select o.id,"),
        ("delete-cast", "o.id, o.total as total"),
        ("delete-case-arm", "case when o.state = 'open'"),
        ("delete-join", "as o where"),
        ("delete-join-key", "on s.is_open where"),
        ("delete-filter", "where o.id in"),
        ("alter-group-by", "group by id)"),
        ("alter-union-branch", "union select"),
    ],
)
def test_a_template_offers_changes_at_any_depth(kind: str, text: str) -> None:
    assert any(text in sql for sql in changed(MODEL, kind))


def test_changes_of_meaning_keep_the_syntax_valid() -> None:
    sql = MODEL.partition("\n")[2].replace("{{ ref('", "").replace("') }}", "")
    for mutation in mutations(sql, Random(1)):
        assert sqlglot.parse_one(mutation.apply(sql), read="duckdb")


def test_no_change_cuts_through_a_jinja_statement() -> None:
    template = "select a from t where a > 1 {% if is_incremental() %} and b > 2 {% endif %}"
    assert all(found.apply(template).count("{%") == 2 for found in mutations(template, Random(1)))


def test_the_lines_on_both_sides_of_a_deleted_item_are_guilty() -> None:
    text = "select\n  a,\n  b,\n  c\nfrom t\n"
    guilty = Edit("m.sql", text, Mutation("x", text.index(",\n  b"), text.index(",\n  c"), ""), ())
    assert root_of(Fault("x", "model", ("model.p.m",), (), guilty), [guilty]).lines == (2, 3)


@pytest.mark.parametrize(("old", "new", "lines"), [("a > 1", "a > 2", (4,)), ("where a > 1", "", (3, 4, 5))])
def test_guilty_lines_allow_for_an_innocent_edit_above(old: str, new: str, lines: tuple[int, ...]) -> None:
    text = "select a\nfrom t\nwhere a > 1\norder by a\n"
    guilty = Edit("m.sql", text, Mutation("x", text.index(old), text.index(old) + len(old), new), ())
    comment = Edit("m.sql", text, Mutation("comment", 0, 0, "-- note\n"), ())
    assert root_of(Fault("x", "model", ("model.p.m",), (), guilty), [guilty, comment]).lines == lines


@pytest.mark.parametrize(
    ("answer", "hits"),
    [
        ({"root": {"kind": "code", "standing": "likely", "node": "m", "file": "m.sql", "line": 4}}, "root root-line"),
        ({"root": {"kind": "code", "standing": "proved", "node": "other"}}, "wrong-root"),
        ({"root": {"kind": "code", "standing": "unknown", "node": "m"}, "culprit": "m"}, ""),
        ({"culprit": "m"}, ""),
        ({"culprit": None}, ""),
    ],
)
def test_a_wrong_root_is_counted_apart_from_none(answer: dict[str, object], hits: str) -> None:
    report = {"diagnoses": [{**answer, "failures": [{"node": "t"}]}]}
    totals = figures(root_marks(report, "t", [Root("code", ("m",), "m.sql", (4,))], probed=False))
    assert [name for name, total in totals.items() if total["count"] and ":" not in name] == hits.split()


def test_a_sealed_trial_shows_no_miss(tmp_path: Path) -> None:
    played = Played({"kind": "add-join", "root": {"file": "secret.sql"}}, [Mark("code:root", False, "secret")])
    assert "secret" not in as_json([played], sealed=True) + as_text([played], sealed=True)
    with pytest.raises(SystemExit, match="2"):
        main(["bookshop", "--seed", "9000", "--save", str(tmp_path)])


def test_the_copy_has_its_own_database_and_packages(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    package, project = tmp_path / "package", tmp_path / "package" / "integration_tests"
    (project / "dbt_packages").mkdir(parents=True)
    (project / "dbt_packages" / "tools").symlink_to(package)
    (package / "dbt_project.yml").write_text("name: tools")
    (project / "dbt_project.yml").write_text("name: shop\nprofile: shop\ntarget-path: /elsewhere")
    output = {"type": "duckdb", "path": "{{ env_var('SHOP_FILE') }}"}
    (project / "profiles.yml").write_text(yaml.safe_dump({"shop": {"target": "dev", "outputs": {"dev": output}}}))
    (tmp_path / "shop.duckdb").write_text("rows")
    monkeypatch.setenv("SHOP_FILE", str(tmp_path / "shop.duckdb"))

    copy = copy_subject(project, tmp_path / "copy").folder

    assert yaml.safe_load((copy / "profiles.yml").read_text())["shop"]["outputs"]["dev"]["path"] == "shop.duckdb"
    assert (copy / "shop.duckdb").read_text() == "rows"
    assert (copy / "dbt_packages" / "tools" / "dbt_project.yml").resolve().is_relative_to(copy.resolve())
    assert "elsewhere" not in (copy / "dbt_project.yml").read_text()


@pytest.mark.live
def test_a_project_that_is_not_green_is_refused(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    project = shutil.copytree(PROJECTS / "bookshop", tmp_path / "bookshop")
    (project / "models" / "broken.sql").write_text("select * from {{ ref('nowhere') }}")
    assert main([str(project), "--faults", "1"]) == 2
    assert "not green" in capsys.readouterr().err


@pytest.mark.live
def test_seeded_faults_are_scored_and_saved(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    assert main(["bookshop", "--faults", "2", "--seed", "1", "--format", "json", "--save", str(tmp_path)]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["figures"]["crashed"] == {"count": 0, "of": 2}
    assert printed["figures"]["steps-green"]["of"] == 2
    for fault, case in zip(printed["faults"], sorted(tmp_path.iterdir()), strict=True):
        expected = json.loads((case / "expected.json").read_text())
        assert fault["root"] in [failure["root"] for failure in expected["failures"]]
        assert (case / "green").exists() == ("tables" in expected) == (fault["root"]["kind"] == "code")
