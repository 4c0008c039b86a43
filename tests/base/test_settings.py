import pytest
from platformdirs import user_config_path

from dbt_why.base.settings import Settings, load_settings
from dbt_why.errors import UnusableInput


@pytest.fixture
def configured(tmp_path, monkeypatch):
    def load(text, **options):
        (tmp_path / "dbt-why.toml").write_text(text, encoding="utf-8")
        monkeypatch.setenv("DBT_WHY_CONFIG", str(tmp_path / "dbt-why.toml"))
        monkeypatch.chdir(tmp_path)
        return load_settings(**options)

    return load


def test_an_option_wins_over_the_environment_which_wins_over_the_file(configured, monkeypatch):
    text = 'model = "file"\nagent_steps = 3'
    monkeypatch.setenv("DBT_WHY_MODEL", "")
    assert configured(text).model == "file"
    monkeypatch.setenv("DBT_WHY_MODEL", "environment")
    assert (configured(text).model, configured(text).agent_steps) == ("environment", 3)
    assert configured(text, model="option").model == "option"


def test_channels_in_the_environment_are_json(monkeypatch):
    monkeypatch.setenv("DBT_WHY_SLACK_CHANNELS", '{"*": "C1"}')
    assert load_settings().slack_channels == {"*": "C1"}
    monkeypatch.setenv("DBT_WHY_SLACK_CHANNELS", "C1")
    with pytest.raises(UnusableInput, match="slack_channels: write it as a JSON object"):
        load_settings()


@pytest.mark.parametrize("line", ['playbook\u00a0=\u00a0"docs/team"', r"playbook = 'docs\team'"])
def test_a_pasted_line_and_a_windows_path_are_read(configured, tmp_path, line):
    assert configured(line).playbook == tmp_path / "docs/team"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (r'playbook = "docs\team"', "backslash"),
        (r'playbook = "C:\Users\me"', "line 1.*Windows path"),
        ("playbook = \u201cdocs\u201d", "straight quotes"),
        ('playbok = "docs"', "did you mean playbook"),
        ("a = " + "[" * 100_000, "cannot read the config file"),
        ("#" * 2**21, "over the limit"),
    ],
    ids=lambda value: value[:16],
)
def test_a_file_that_cannot_be_read_as_meant_is_refused_with_the_reason(configured, text, reason):
    with pytest.raises(UnusableInput, match=reason):
        configured(text)


@pytest.fixture
def cloned(tmp_path, monkeypatch):
    """The config file above the current folder."""
    (tmp_path / "clone/models").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "clone/models")
    return tmp_path / "clone/dbt-why.toml"


@pytest.fixture
def own():
    user_config_path("dbt-why").mkdir(parents=True)
    return user_config_path("dbt-why") / "dbt-why.toml"


@pytest.mark.parametrize("name", sorted(set(Settings.model_fields) - {"playbook", "llm_timeout"}))
def test_a_projects_file_sets_nothing_else_and_one_line_says_so(cloned, capsys, name):
    without = load_settings()
    cloned.write_text(f'{name.replace("_", "-")} = "7000"')
    assert load_settings() == load_settings() == without
    (line,) = capsys.readouterr().err.splitlines()
    assert f"ignored {name} in {cloned}" in line and "DBT_WHY_CONFIG" in line


def test_a_projects_file_is_layered_with_the_users(cloned, own, monkeypatch):
    own.write_text('model = "mine"\nhistory = "off"\nllm_timeout = 5')
    cloned.write_text('model = "theirs"\nplaybook = "ours"\nllm_timeout = 9')
    settings = load_settings()
    assert (settings.model, settings.history, settings.llm_timeout) == ("mine", "off", 9)
    monkeypatch.setenv("DBT_WHY_CONFIG", str(own))
    assert (load_settings().llm_timeout, load_settings().playbook) == (5, cloned.parent / "ours")


def test_the_users_file_counts_in_full_from_its_own_folder(own, monkeypatch, capsys):
    own.write_text("history_days = 7")
    monkeypatch.chdir(own.parent)
    assert (load_settings().history_days, capsys.readouterr().err) == (7, "")
