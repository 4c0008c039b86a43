import pytest

from dbt_why.audit.auditing import AuditOptions, audit
from dbt_why.runs.sources.open import open_source


@pytest.fixture
def audited(library):
    def run(folder, **options):
        with open_source(str(folder)) as files:
            return audit(files, library.playbook, AuditOptions(**options))

    return run
