import subprocess

import pytest

STAGING = "models/staging/stg_orders.sql"


class Repository:
    """A recorded failure in a subfolder of a repository whose first commit holds the code before the edit."""

    def __init__(self, root, file=STAGING, new="shipping_fee_eur", old="shipping_fee"):
        self.root, self.project, self.file = root, root / "project", root / "project" / file
        self.broken = self.file.read_text()
        self.file.write_text(self.broken.replace(new, old))
        (root / ".gitignore").write_text("target\nlogs\nstate\n")
        self.git("init", "--initial-branch=main")
        self.commit("Start")

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *identity, *arguments], cwd=self.root, check=True, capture_output=True)

    def commit(self, subject):
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", subject)

    def rename(self):
        self.file.write_text(self.broken)


@pytest.fixture
def repository(case):
    return Repository(case("upstream-rename"))


def test_an_edit_that_is_not_committed(repository, explain):
    repository.rename()
    changes = explain(repository.project).diagnoses[0].changes
    assert (changes.summary, changes.bearing.file, changes.bearing.commit) == (
        "changed since the last commit",
        STAGING,
        None,
    )


def test_the_hunk_has_its_commit_and_a_harmless_change_is_not_shown(repository, explain):
    repository.rename()
    other = repository.project / "models/staging/stg_customers.sql"
    other.write_text("-- a comment\n" + other.read_text())
    repository.commit("Name the currency")
    change = explain(repository.project).diagnoses[0].changes.bearing
    assert change.file == STAGING and change.commit.endswith(" Name the currency")


def test_a_pull_request_that_holds_the_change_is_to_blame(repository, explain, monkeypatch):
    repository.git("switch", "--create", "feature")
    repository.rename()
    repository.commit("Name the currency")
    repository.commit("Something else")
    monkeypatch.setenv("GITHUB_BASE_REF", "main")
    assert explain(repository.project).diagnoses[0].changes.pull_request == "to-blame"


@pytest.mark.parametrize("with_state", [True, False])
def test_a_pull_request_that_came_after_the_change_is_not(repository, explain, monkeypatch, with_state):
    repository.rename()
    repository.commit("Name the currency")
    repository.git("switch", "--create", "feature")
    (repository.project / "models/extra.sql").write_text("select 1 as one")
    repository.commit("Add a model")
    monkeypatch.setenv("GITHUB_BASE_REF", "main")
    report = explain(repository.project, state=repository.root / "state" if with_state else None)
    assert report.diagnoses[0].changes.pull_request == "not-to-blame"


def test_annotations_count_paths_from_the_repository(repository, cli, tmp_path):
    repository.rename()
    env = {"GITHUB_WORKSPACE": str(repository.root), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}
    lines = cli("explain", "--format", "github", cwd=repository.project, env=env).stdout.splitlines()
    assert lines[1].startswith("::error file=project/models/marts/fct_orders.sql,line=34,col=")
    assert "title=dbt-why%3A missing-column::stg_orders renamed" in lines[1]
    assert all(line.startswith(("::error ", "::notice ")) for line in lines)
    assert "```diff" in (tmp_path / "summary.md").read_text()


def test_a_var_that_the_culprit_reads_is_the_change(case, explain):
    repository = Repository(case("var-renames-a-column"), "dbt_project.yml", "credit_card", "card")
    repository.rename()
    change = explain(repository.project).diagnoses[0].changes.bearing
    assert change.file == "dbt_project.yml" and "credit_card" in change.diff


def test_a_change_that_has_already_passed_its_test_is_not_blamed(case, explain):
    repository = Repository(
        case("orphan-order"), STAGING, "        customer_id,", "        0 + customer_id as customer_id,"
    )
    repository.rename()
    repository.commit("Simplify")
    assert explain(repository.project).diagnoses[0].culprit is None
    log = repository.project / "logs/dbt.log"
    text = log.read_text()
    log.write_text(text[text.rindex("\n", 0, text.rindex("| ", 0, text.rindex("Running with dbt="))) + 1 :])
    assert explain(repository.project).diagnoses[0].culprit == "model.bookshop.stg_orders"
