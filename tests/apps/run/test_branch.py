import os

import pytest

from dbt_why.apps.run.branch import branch_under_test


@pytest.mark.parametrize(
    ("variables", "branch"),
    [
        ({"GITHUB_HEAD_REF": "new-fees", "GITHUB_REF": "refs/pull/7/merge"}, "new-fees"),
        ({"GITHUB_HEAD_REF": "", "GITHUB_REF": "refs/heads/fix/fees"}, "fix/fees"),
        ({"GITHUB_REF": "refs/heads/main"}, None),
        ({"GITHUB_REF": "refs/tags/v2"}, None),
        ({"CI_COMMIT_BRANCH": "trunk", "CI_DEFAULT_BRANCH": "trunk"}, None),
        ({}, None),
    ],
)
def test_only_a_branch_off_the_default_one_is_named(monkeypatch, variables, branch):
    monkeypatch.setattr(os, "environ", variables)
    assert branch_under_test() == branch
