"""A team's entry, as people really save and paste it."""

import textwrap

import pytest

from dbt_why.errors import UnusableInput
from dbt_why.playbook.load import load_playbook
from dbt_why.playbook.match import best_match

ENTRY = r"""---
id: vpn-down
title: The VPN is down
summary: the tunnel {host} is down
signatures:
  - pattern: 'tunnel (?P<host>\S+) is not established'
    example: tunnel eu-1 is not established
---
Ask the platform team.
"""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("VPN.MD", ENTRY),
        ("vpn.md.txt", ENTRY),
        ("vpn.markdown", ENTRY),
        ("network/vpn.md", ENTRY),
        ("from-a-wiki.md", ENTRY.replace("  ", "\u00a0\u00a0")),
        ("indented.md", textwrap.indent(ENTRY, "    ")),
    ],
    ids=lambda value: value[:16],
)
def test_it_is_used_whatever_its_name_and_spacing(tmp_path, name, text):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text, encoding="utf-8")
    (tmp_path / "._vpn.md").write_bytes(b"\0\5\x16\7")
    (tmp_path / ".#vpn.md").symlink_to("an editor's lock")
    assert best_match(load_playbook([tmp_path]), "tunnel us-2 is not established").values == {"host": "us-2"}


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("'", "\u2019", "does not match its example"),
        ("'", '"', "line 6 .* single quotes"),
        ("  - ", "\t- ", "line 6 .* not tabs"),
        ("The VPN", "Network: the VPN", "line 3 .* single quotes"),
        ("signatures", "signature", "did you mean signatures"),
        ("{host}", "{hots}", "to fill {hots}"),
        ("Ask", "x" * 2**20, "over the limit"),
    ],
    ids=lambda value: value[:16],
)
def test_one_that_could_not_work_is_refused_with_the_reason(tmp_path, old, new, reason):
    (tmp_path / "vpn.md").write_text(ENTRY.replace(old, new), encoding="utf-8")
    with pytest.raises(UnusableInput, match=rf"vpn\.md.*{reason}"):
        load_playbook([tmp_path])
