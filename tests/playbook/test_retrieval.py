import socket

import pytest

from dbt_why.errors import UnusableInput
from dbt_why.playbook.load import load_playbook
from dbt_why.playbook.match import best_match

UNFAMILIAR = "Database Error in model a (models/a.sql)\n  the login secret you supplied for this user is not correct"


def entry(folder, name, pattern, kind="shape", encoding="utf-8"):
    text = f"---\nid: {name}\ntitle: Café\nretry: yes\nsignatures:\n  - pattern: '{pattern}'\n"
    text += f"    kind: {kind}\n    example: {pattern}\n---\nAsk the platform team.\n"
    (folder / f"{name}.md").write_bytes(text.replace("\n", "\r\n").encode(encoding))


def test_a_code_beats_a_shape_which_beats_a_keyword(tmp_path):
    entry(tmp_path, "by-code", "ZZ-9", "code")
    entry(tmp_path, "by-shape", "gizmo is stuck")
    entry(tmp_path, "by-keyword", "the gizmo is stuck again|gizmo", "keyword")
    playbook = load_playbook([tmp_path])
    found = [best_match(playbook, text) for text in ("ZZ-9 the gizmo is stuck", "the gizmo is stuck again", "gizmo")]
    assert [(m.entry.id, m.certain) for m in found] == [("by-code", True), ("by-shape", True), ("by-keyword", False)]


def test_two_causes_in_one_message_are_not_certain(library):
    assert not best_match(library.playbook, 'division by zero; column "x" does not exist').certain


def test_words_in_echoed_sql_are_not_the_error(library):
    match = best_match(library.playbook, "syntax error at or near \"x\"\nLINE 2: select 'division by zero' x x")
    assert (match.entry.id, match.certain) == ("sql-syntax", True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_teams_entry_is_used_however_it_was_saved(cli, tmp_path, encoding):
    (tmp_path / "ours").mkdir()
    entry(tmp_path / "ours", "vpn-down", "gizmo is stuck", encoding=encoding)
    (tmp_path / "dbt-why.toml").write_bytes('playbook = "ours"\r\n'.encode(encoding))
    diagnosis = cli("explain", "-", "--format", "json", stdin="the gizmo is stuck").json()["diagnoses"][0]
    assert (diagnosis["cause"], diagnosis["retry"], diagnosis["summary"]) == ("vpn-down", "yes", "Café")


def test_a_teams_entry_replaces_the_text_and_keeps_the_signatures(tmp_path):
    entry(tmp_path, "division-by-zero", "gizmo")
    assert best_match(load_playbook([tmp_path]), "division by zero").entry.body == "Ask the platform team."


def test_a_bad_entry_is_named(tmp_path):
    entry(tmp_path, "broken", "(?=ahead)")
    with pytest.raises(UnusableInput, match=r"broken\.md.*not valid RE2"):
        load_playbook([tmp_path])


def test_an_unfamiliar_wording_is_a_guess(paste, embeddings):
    diagnosis = paste(UNFAMILIAR).diagnoses[0]
    assert (diagnosis.cause, diagnosis.confidence) == ("auth-failed", "guess")


def test_no_match_is_unknown_and_keeps_the_evidence(paste, embeddings):
    diagnosis = paste("Database Error in model a (models/a.sql)\n  the marmalade is pensive").diagnoses[0]
    assert diagnosis.cause == "unknown" and "marmalade" in diagnosis.evidence[0].text


def test_search_by_symptom(library, embeddings):
    assert "watermark-loss" in [e.id for e in library.find("rows that arrive late never reach the incremental table")]


def test_a_hub_that_never_answers_is_given_up_on(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path / "hub")}
        report = cli("explain", "-", "--format", "json", stdin=UNFAMILIAR, env=env).json()
    assert report["diagnoses"][0]["cause"] == "unknown"
    assert "only signatures were tried" in report["notes"][0]


def test_the_model_can_come_from_a_folder(cli, tmp_path, embeddings):
    from dbt_why.playbook.embedder import _from_hub

    env = {"DBT_WHY_EMBEDDING_MODEL": str(_from_hub()[0].parent), "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    report = cli("explain", "-", "--format", "json", stdin=UNFAMILIAR, env=env).json()
    assert report["diagnoses"][0]["cause"] == "auth-failed"
