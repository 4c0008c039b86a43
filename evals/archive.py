"""The committed form of recordings: one .tar.xz of case folders for each project."""

import lzma
import os
import tarfile
from pathlib import Path

from dbt_why.runs.sources import archive as sources

CASES = Path(__file__).parent / "cases"

# Cases differ little, so a window that spans several of them matters more than a slow search.
_FILTERS = [{"id": lzma.FILTER_LZMA2, "preset": 3, "dict_size": 64 << 20, "nice_len": 273, "depth": 64}]


def unpack(archive: Path, folder: Path) -> None:
    sources.unpack(archive, folder)
    for log in folder.glob("*/project/logs/*"):
        os.utime(log, (0, 0))  # today's time could pass for the date of the run


def pack(cases: list[Path], archive: Path) -> None:
    unfinished = archive.with_suffix(".part")
    with lzma.open(unfinished, "wb", filters=_FILTERS) as stream, tarfile.open(fileobj=stream, mode="w") as tar:
        for case in cases:
            for file in sorted(path for path in case.rglob("*") if path.is_file()):
                # A bare TarInfo carries no owner and no time.
                member = tarfile.TarInfo(file.relative_to(case.parent).as_posix())
                member.size = file.stat().st_size
                with file.open("rb") as content:
                    tar.addfile(member, content)
    unfinished.replace(archive)
