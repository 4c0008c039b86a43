"""A warehouse's refusal gets the remedy for its own wording, and the other causes follow."""

import pytest

from dbt_why.playbook.load import load_playbook

MODEL = "Database Error in model orders (models/orders.sql)\n  "


@pytest.mark.parametrize(
    ("message", "remedy"),
    [
        ("Access Denied: Project shop: User does not have bigquery.datasets.create permission", "custom schema"),
        ("403 Request had insufficient authentication scopes.", "--scopes"),
        ("Request is prohibited by organization's policy. vpcServiceControlsUniqueIdentifier: a1", "perimeter"),
        ("must be superuser to create event trigger", "administrator"),
        ("AADSTS7000222: The provided client secret keys are expired.", "client secret"),
        ("Login failed. The login is from an untrusted domain", "windows_login"),
        ("Information schema query returned too much data.", "column look-up"),
        ("Too many levels of nested views/persistent user-defined functions", "reads itself"),
        ("Number of stages in the query (212) exceeds the allowed maximum (100)", "more than once"),
        ("The transaction log for database 'shop' is full due to 'ACTIVE_TRANSACTION'.", "long transaction"),
        ("Not enough resources for query planning - too many subqueries", "upgrade the package"),
        ("std::bad_alloc", "memory_limit"),
        ("SQL execution was cancelled by the client due to a timeout", "client's timeout"),
        ("INTERNAL Error: Failed to bind column reference", "pin the version"),
        ("terminating connection because of crash of another server process", "work_mem"),
    ],
)
def test_the_remedy_fits_the_wording(paste, message, remedy):
    assert remedy in paste(MODEL + message).diagnoses[0].fix


def test_every_warehouse_cause_names_its_other_causes():
    entries = [entry for entry in load_playbook().entries.values() if entry.group == "warehouse"]
    assert entries and [entry.id for entry in entries if not entry.otherwise] == []
