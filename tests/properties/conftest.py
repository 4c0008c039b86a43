import json
from functools import cache

import pytest

from dbt_why.base.settings import Settings
from dbt_why.playbook.library import Library
from tests.properties.recorded import Recording


@pytest.fixture(scope="session")
def signatures_only(cache_dir, tmp_path_factory):
    return Library(Settings(cache_dir=cache_dir, playbook=None, embedding_model=tmp_path_factory.mktemp("no-model")))


@pytest.fixture(scope="session")
def recorded(recordings, signatures_only, tmp_path_factory):
    copies = tmp_path_factory.mktemp("copies")
    return cache(lambda name: Recording(recordings / name, copies / name, signatures_only))


@pytest.fixture(scope="session")
def failed_names(recordings):
    expected = sorted(recordings.glob("*/expected.json"))
    return [
        path.parent.name
        for path in expected
        if json.loads(path.read_text()).get("failures") and any(path.parent.glob("project/**/dbt.log"))
    ]
