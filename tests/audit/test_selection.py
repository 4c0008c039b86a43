"""dbt's graph operators, on the chain a → b → c → d → e."""

from itertools import pairwise

import pytest

from dbt_why.audit.selection import selected
from dbt_why.errors import UnusableInput
from dbt_why.runs.artifacts.manifest import Manifest
from tests.audit.built import node, write_project


def names(folder, select, exclude=""):
    models = [node(child, f"select * from {{{{ ref('{parent}') }}}}") for parent, child in pairwise("abcde")]
    manifest = Manifest.read(write_project(folder, node("a", "select 1"), *models) / "target/manifest.json")
    return "".join(n.name for n in selected(manifest, list(manifest.nodes(manifest.ids("model"))), [select], [exclude]))


@pytest.mark.parametrize(
    ("select", "expected"),
    [("+c", "abc"), ("c+", "cde"), ("1+c", "bc"), ("b+2", "bcd"), ("2+d+1", "bcde"), ("0+c+0", "c"), ("a+2,2+e", "c")],
)
def test_a_number_limits_a_plus_to_that_many_edges(tmp_path, select, expected):
    assert names(tmp_path, select) == expected


def test_an_exclusion_takes_the_same_operators(tmp_path):
    assert names(tmp_path, "a+", "b+1") == "ade"


def test_a_word_that_matches_nothing_is_refused_beside_one_that_matches(tmp_path):
    with pytest.raises(UnusableInput, match="--select 1\\+z matches no node"):
        names(tmp_path, "a 1+z")
