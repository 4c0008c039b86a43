import json

import pytest

from dbt_why.artifacts.manifest import Manifest
from dbt_why.redact import redact, redact_for_others, remember

SECRET = "Zq7hunter2xK9"


@pytest.mark.parametrize(
    "text",
    [
        f"host=db user=etl password={SECRET} dbname=x",
        f"Driver=x;UID=etl;PWD={SECRET};Encrypt=yes",
        f"Server=x;Pwd={{{SECRET};more}};",
        f"postgresql://etl:{SECRET}@db.internal:5432/x",
        f"postgresql://etl:a@b/{SECRET}@db.internal:5432/x",
        f"https://{SECRET}{SECRET}@github.com/acme/pkg.git",
        f"{{'password': 'two words {SECRET}', 'user': 'etl'}}",
        f'{{\\"client_secret\\": \\"{SECRET}\\"}}',
        f"  private_key_passphrase: {SECRET}",
        f"  pass: {SECRET}",
        f"token: {SECRET}",
        f"SNOWFLAKE_PASSWORD={SECRET} dbt run",
        f"Authorization: Bearer {SECRET}",
        f"https://b.s3.amazonaws.com/k?X-Amz-Credential={SECRET}&X-Amz-Signature={SECRET}",
        f"https://a.blob.core.windows.net/c?sv=1&sig={SECRET}",
        f"create user etl with password '{SECRET}'",
        f"create secret (type s3, key_id 'a', secret '{SECRET}')",
        f"copy t from 's3://b' credentials 'aws_access_key_id=a;aws_secret_access_key={SECRET}'",
        f"create stage s credentials=(aws_key_id='a' aws_secret_key='{SECRET}')",
        f"-----BEGIN PRIVATE KEY-----\nMII{SECRET}\n-----END PRIVATE KEY-----",
        f"-----BEGIN RSA PRIVATE KEY-----\\nMII{SECRET}",
        f"rejected ghp_{SECRET}{SECRET}",
        f"jwt eyJhbGciOiJIUzI1.{SECRET}.{SECRET}",
        f"create secret s (type http, bearer_token '{SECRET}', client_secret '{SECRET}', token '{SECRET}')",
        f'alter user etl identified by "{SECRET}"',
        f"encryption=(master_key='{SECRET}') master_symmetric_key '{SECRET}'",
        f"set fs.azure.account.key.lake.dfs.core.windows.net={SECRET}",
        f"from s3('https://b/k', 'AKIA{'A' * 16}', '{SECRET}/{SECRET}')",
        f"password: 'summer.{SECRET}'",
        f"  password: correct horse {SECRET}",
        f"password = {SECRET}",
        f"tool --password {SECRET}",
        f"shortened in postgresql://etl:{SECRET}…",
        f"shortened in identified by '{SECRET}…",
    ],
)
def test_a_credential_is_masked(text):
    assert SECRET not in redact(text)


@pytest.mark.parametrize(
    "text",
    [
        "Done. PASS=3 WARN=0 ERROR=1",
        "on sessions.token = visits.token",
        'password authentication failed for user "etl"',
        "password: \"{{ env_var('DB_PASSWORD') }}\"",
        "expected token ',', got 'x'",
        "unexpected token: FROM",
        "select token::text from t where a.token = b.token_id1 and "
        "is_secret = 1 and token = lower(x) and monkey_id = 3",
        "Invalid access token: 403",
        "https://host:443/p?user=etl@shop.example",
        "unique_key='order_id', primary key (id)",
        "https://docs.getdbt.com/docs?version=1.8",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


def test_a_known_secret_is_masked_where_text_was_shortened_inside_it():
    remember("Vb40salt-of-the-shop")
    assert redact("md5('Vb40salt-of…, Vb40sable…") == "md5('*****…, Vb40sable…"


def test_addresses_stay_for_the_team_and_go_for_others():
    text = "owner finance@shop.example"
    assert (redact(text), redact_for_others(text)) == (text, "owner [e-mail]")


@pytest.mark.parametrize("flags", [["--evidence"], ["--format", "json"], ["--format", "markdown"], ["--show-prompt"]])
def test_no_output_holds_a_secret_or_a_control_character(cli, flags):
    text = (
        "Database Error in model a (models/a.sql)\n"
        f'  invalid input syntax for type integer: "password={SECRET}" from-the-env-1 \x1b]0;title\x07\x9b2J\n'
    )
    done = cli("explain", "-", *flags, stdin=text, env={"DBT_ENV_SECRET_X": "from-the-env-1"})
    assert "invalid input syntax" in done.stdout
    for unwanted in (SECRET, "from-the-env-1", "\x1b", "\x07", "\x9b", "\\u001b"):
        assert unwanted not in done.stdout + done.stderr


def test_what_a_secret_variable_rendered_to_is_masked_without_its_environment(tmp_path):
    template = (
        "select md5(id || '{{ env_var('PII_SALT') }}') as h,\n '{{ var(\"api_token\") }}' as t, '{{ var('day') }}' as d"
    )
    compiled = "select md5(id || 'Zq81xNv0-grain') as h,\n 'tok5551299' as t, '2026-01-01' as d"
    nodes = {"model.shop.a": {"unique_id": "model.shop.a", "raw_code": template, "compiled_code": compiled}}
    (tmp_path / "manifest.json").write_text(json.dumps({"metadata": {}, "nodes": nodes}))
    sql = Manifest.read(tmp_path / "manifest.json").get("model.shop.a").compiled
    assert redact(sql) == "select md5(id || '*****') as h,\n '*****' as t, '2026-01-01' as d"
