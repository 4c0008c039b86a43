import pytest

from dbt_why.project.changes.hunks import hunks_between
from dbt_why.project.code.source import Source

OLD = "select\n    a,\n\n    '--' as b\nfrom t\nwhere a > 1\n  and b < 2\n"


def hunks(new):
    return [(h.line, h.removed, h.added) for h in hunks_between(Source("m.sql", OLD), Source("m.sql", new))]


@pytest.mark.parametrize(
    "new",
    [
        "-- about\n{# more #}\n" + OLD,
        OLD.replace("a,", "a, -- it's first").replace("from t", "/* the\n table */ from t"),
        " ".join(OLD.split()),
    ],
)
def test_comments_and_layout_are_no_change(new):
    assert hunks(new) == []


def test_a_deletion_is_placed_where_the_line_stood():
    assert hunks("-- new\n" + OLD.replace("from t\n", "")) == [(6, ["from t"], [])]


def test_dashes_in_a_string_and_jinja_in_a_comment_are_code():
    assert hunks(OLD.replace("as b", "as c")) == [(4, ["    '--' as b"], ["    '--' as c"])]
    assert hunks("-- depends_on: {{ ref('x') }}\n" + OLD) == [(1, [], ["-- depends_on: {{ ref('x') }}"])]
