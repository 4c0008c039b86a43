"""A recording whose files a property replaces for the length of one example."""

import os
import re
import shutil
from unittest.mock import patch

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

from dbt_why.errors import UnusableInput
from dbt_why.explain.pipeline import explain
from dbt_why.runs.log import logged
from dbt_why.runs.sources.files import Console, RunFiles
from dbt_why.runs.sources.folder import from_folder

RECORD = re.compile(rb'(?m)^(?=(?:\x1b\[0m)?\d\d:\d\d:\d\d\.\d+ \[|\{"data")')
_OPENING = re.compile(rb'(?m)^(?:={30} |\{"data": \{"log_version")')


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.explicit, Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


def offsets(start, end):
    """Any, but often near either end, where an invocation says which it is and how it went."""
    return st.one_of(
        st.integers(start, min(start + 200, end)),
        st.integers(max(end - 2000, start), end),
        st.randoms(use_true_random=True).map(lambda random: random.randint(start, end)),
    )


class Recording:
    def __init__(self, original, copy, library):
        self._library = library
        self.project = shutil.copytree(original / "project", copy, ignore=shutil.ignore_patterns("compiled"))
        self.console = (original / "console.txt").read_bytes()
        files = from_folder(self.project)
        self.whole = explain(files, library)
        results = "sources.json" if self.whole.run.command == "source freshness" else "run_results.json"
        self._paths = {"log": files.log, "results": files.target / results, "manifest": files.target / "manifest.json"}
        self.data = {kind: path.read_bytes() if path.is_file() else None for kind, path in self._paths.items()}
        log = self.data["log"]
        own = max(log.find(self.whole.run.invocation_id.encode()), 0)
        self.start = log.rfind(b"\n", 0, own) + 1
        self.end = later.start() if (later := _OPENING.search(log, self.start + 1)) else len(log)

    def report(self, skim=False, **replaced):
        """None for a refusal. A file that is replaced by None is absent."""
        self._write(replaced)
        try:
            with patch.object(logged, "_SKIM_FROM", 0 if skim else logged._SKIM_FROM):
                return self._explain(from_folder(self.project))
        finally:
            self._write({kind: self.data[kind] for kind in replaced})

    def pasted(self, data):
        return self._explain(RunFiles(console=Console("paste", data.decode(errors="replace"))))

    def _explain(self, files):
        try:
            return explain(files, self._library)
        except UnusableInput:
            return None

    def _write(self, contents):
        for kind, data in contents.items():
            path = self._paths[kind]
            if data is None:
                path.unlink(missing_ok=True)
            else:
                path.write_bytes(data)
                os.utime(path, (0, 0))  # today's time could pass for the date of the run
