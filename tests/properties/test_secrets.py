import json
import shutil
import string
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from dbt_why.apps.cli.app import app
from dbt_why.base import redact
from dbt_why.base.redact import known
from dbt_why.runs.log import logged
from tests.properties.recorded import seeded

FORMS = [
    "password=%s",
    "client_secret: '%s'",
    "postgresql://etl:%s@db.internal/shop",
    "https://lake.example/a.csv?sv=1&sig=%s",
    "Authorization: Bearer %s",
    "identified by '%s'",
]
PLACES = {
    "message": ("shipping_fee does not exist", "shipping_fee does not exist near {}"),
    "failing line": ("as order_total,", "as order_total, -- {}"),
    "changed line": ("as shipping_fee_eur", "as shipping_fee_eur /* {} */"),
}
FORMATS = [["--evidence"], ["--show-prompt"], *(["--format", f] for f in ("json", "markdown", "github", "patch"))]


def secret(random):
    return "".join(random.choices(string.ascii_letters, k=19)) + random.choice(string.digits)


def plant(case, replacements):
    for old, new in replacements.items():
        paths = [path for path in case.rglob("*") if path.is_file() and "state" not in path.parts]
        holding = [path for path in paths if old in path.read_text()]
        assert holding, old
        for path in holding:
            path.write_text(path.read_text().replace(old, new))


def everything_shown(source, state, scratch):
    commands = [["explain", source, "--state", state, *flags] for flags in FORMATS]
    commands += [["digest", source, "--format", "html"], ["eval", scratch / "cases", "--save", source.stem]]
    commands[-1] += ["--source", source, "--state", state]
    for command in commands:
        done = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
        yield " ".join(map(str, command)), (done.stdout + done.stderr).encode()
    yield from ((str(path), path.read_bytes()) for path in scratch.rglob("*") if path.is_file())


@pytest.fixture
def forgetful():
    yield
    known.forget()


@seeded(4)
@given(st.randoms(use_true_random=True))
@pytest.mark.parametrize("source", ["project", "console.txt"])
def test_a_planted_secret_reaches_no_output_prompt_case_or_history(
    recordings, tmp_path, monkeypatch, forgetful, source, random
):
    folder = Path(tempfile.mkdtemp(dir=tmp_path))
    case, written = shutil.copytree(recordings / "upstream-rename", folder / "case"), folder / "written"
    written.mkdir()
    secrets = {place: secret(random) for place in (*PLACES, "vars", "variable")}
    # The padding moves a secret across the places where long text is cut.
    replacements = {
        old: new.format(f"{'x' * random.randrange(200)} {random.choice(FORMS) % secrets[place]} {secrets['variable']}")
        for place, (old, new) in PLACES.items()
    }
    call = f"dbt build --target prod --vars {{api_token: {secrets['vars']}}}"
    replacements["dbt build --target prod"] = call
    replacements['"vars": {}'] = f'"vars": {json.dumps({"api_token": secrets["vars"]})}'
    plant(case, replacements)
    (case / "console.txt").write_text(f"$ {call}\n{(case / 'console.txt').read_text()}")
    monkeypatch.setenv("DBT_ENV_SECRET_SALT", secrets["variable"])
    monkeypatch.setenv("DBT_WHY_HISTORY", f"sqlite:///{written}/history.sqlite")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(written / "summary.md"))
    monkeypatch.setattr(logged, "_SKIM_FROM", random.choice([0, logged._SKIM_FROM]))
    known.forget()

    shown = dict(everything_shown(case / source, case / "state", written))
    assert b"shipping_fee" in shown[str(written / "history.sqlite")]
    assert sum(redact.MASK.encode() in content for content in shown.values()) >= len(FORMATS)
    leaks = [
        (place, where)
        for place, value in secrets.items()
        for where, content in shown.items()
        if value[:8].encode() in content or value[-8:].encode() in content
    ]
    assert leaks == []
