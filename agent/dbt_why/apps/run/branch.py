"""The branch that a CI system is testing."""

import os

# A pull request's own branch comes first: its build runs on a merge commit, which names none or the base.
_OF_A_PULL_REQUEST = ("GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "SYSTEM_PULLREQUEST_SOURCEBRANCH")
_OF_A_PUSH = ("GITHUB_REF", "CI_COMMIT_BRANCH", "BUILD_SOURCEBRANCH", "BITBUCKET_BRANCH", "CIRCLE_BRANCH")


def branch_under_test() -> str | None:
    """The branch that CI's variables name. None outside CI, for a tag, and on the default branch."""
    named = next(filter(None, map(os.environ.get, (*_OF_A_PULL_REQUEST, *_OF_A_PUSH))), "")
    branch = named.removeprefix("refs/heads/")
    is_default = branch in ("main", "master", os.environ.get("CI_DEFAULT_BRANCH"))
    return branch if branch and not is_default and not branch.startswith("refs/") else None
