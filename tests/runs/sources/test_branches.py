"""A service says which branch a run had, so that a pass on another one repairs nothing."""

from dbt_why.runs.sources.open import open_source
from tests.runs.sources.stand_ins import cloud_step, databricks_task


def test_dbt_cloud_names_the_branch_of_any_job(cloud, recordings):
    with open_source(cloud.add(cloud_step(recordings / "typo-in-loop"), git_branch="new-fees")) as files:
        assert files.branch == "new-fees"


def test_databricks_names_the_branch_of_its_git_source(databricks, recordings):
    task = databricks_task("marts", recordings / "typo-in-loop", git_source={"git_branch": "new-fees"})
    with open_source(databricks.add(task)) as files:
        assert files.branch == "new-fees"
