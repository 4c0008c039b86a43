"""Unpack an archive without letting it write elsewhere, or exhaust the disk or the memory."""

import bz2
import errno
import gzip
import io
import lzma
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from dbt_why.base import limits
from dbt_why.errors import UnusableInput

_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_GZIP, _XZ, _BZIP2 = b"\x1f\x8b", b"\xfd7zXZ", tuple(b"BZh%d" % level for level in range(1, 10))
_DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, RuntimeError, ValueError, IndexError, OverflowError),
)
# The name is taken by a file or a folder, or this file system cannot hold it.
_UNUSABLE_NAME = (errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EILSEQ, errno.EINVAL)
_NOT_PLAIN = re.compile(r"(?:^|/)(?:\.\.|__MACOSX)(?:/|$)|(?:^|/)\._[^/]*$|(?:^|/)[A-Za-z]:|[\0-\x1f]")


@dataclass(frozen=True)
class _Entry:
    name: str
    size: int
    open: Callable[[], IO[bytes] | None] | None
    """None for a folder, a link or a device."""


class _Metered:
    """A stream that refuses to give more than a set number of bytes."""

    # tarfile and zipfile read a header whole, however large it claims to be.

    def __init__(self, stream: IO[bytes], what: str) -> None:
        self._stream, self._what = stream, what
        self._left: int | None = None
        self.seek, self.tell, self.seekable = stream.seek, stream.tell, stream.seekable

    def read(self, size: int = -1) -> bytes:
        if self._left is None:
            return self._stream.read(size)
        data = self._stream.read(size if 0 <= size <= self._left else self._left + 1)
        self._left -= len(data)
        if self._left < 0:
            raise UnusableInput(f"{self._what} has headers over the limit on their size; pack only the run")
        return data

    @contextmanager
    def at_most(self, size: int) -> Iterator[None]:
        self._left = size
        yield
        self._left = None


def is_archive(head: bytes) -> bool:
    return head.startswith((*_ZIP, _GZIP, _XZ, *_BZIP2)) or head[257:262] == b"ustar"


def unpack(archive: Path, into: Path) -> list[Path]:
    """Writes only regular files with plain relative names, and returns them, the shallowest first."""
    if not archive.is_file():
        raise UnusableInput(f"{archive} is not a regular file; name a folder or an archive")
    try:
        _measure(archive)
        written = {path for entry in _entries(archive) if (path := _write(entry, into))}
    except MemoryError as error:  # only an xz's first block is checked ahead
        raise UnusableInput(f"{archive.name} needs too much memory to unpack; pack it with gzip") from error
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise UnusableInput(f"no room to unpack {archive.name}; set TMPDIR to a larger disk") from error
        raise UnusableInput(f"{archive.name} is a damaged or locked archive ({error}); download it again") from error
    return sorted(written, key=lambda path: (len(path.parts), path.parts))


def _measure(archive: Path) -> None:
    """Refuse an archive that would unpack to more than the limits allow."""
    # A pass of its own, so that nothing is written of an archive that is refused.
    total, files, folders = 0, 0, set[tuple[str, ...]]()
    weigh = _scale(archive)
    for count, entry in enumerate(_entries(archive), 1):
        weigh(total := total + entry.size)
        # A path makes folders that have no entry.
        parts = _parts(entry)
        files += bool(parts)
        while (parts := parts[:-1]) and parts not in folders:
            folders.add(parts)
        if max(count, files + len(folders)) > limits.ARCHIVE_FILES:
            raise UnusableInput(
                f"{archive.name} holds over {limits.ARCHIVE_FILES:,} files and folders; pack only the run"
            )


def _scale(archive: Path) -> Callable[[int], None]:
    packed = archive.stat().st_size
    limits.refuse_above(packed, limits.ARCHIVE_BYTES, archive.name)

    def weigh(size: int) -> None:
        limits.refuse_above(size, limits.ARCHIVE_BYTES, f"{archive.name}, unpacked,")
        if size > max(limits.ARCHIVE_BYTES_AT_ANY_RATIO, limits.ARCHIVE_RATIO * packed):
            raise UnusableInput(
                f"{archive.name} expands over the limit of {limits.ARCHIVE_RATIO} times its size; "
                "if you trust it, unpack it and name the folder"
            )

    return weigh


def _parts(entry: _Entry) -> tuple[str, ...]:
    """Return the parts of an entry's path, or none for an entry that is left out."""
    if not entry.open or len(entry.name) > limits.PATH_CHARS:
        return ()
    parts = tuple(part for part in entry.name.replace("\\", "/").split("/") if part not in ("", "."))
    return () if len(parts) > limits.NESTING or _NOT_PLAIN.search("/".join(parts)) else parts


def _write(entry: _Entry, into: Path) -> Path | None:
    if not (parts := _parts(entry)) or not entry.open or not (stream := entry.open()):
        return None
    path = into.joinpath(*parts)
    with stream:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            out = path.open("wb")
        except OSError as error:
            if error.errno not in _UNUSABLE_NAME:
                raise
            return None
        with out:
            shutil.copyfileobj(stream, out)
    return path


def _entries(archive: Path) -> Iterator[_Entry]:
    """Yield the archive's entries. None of them gives more bytes than its size says."""
    with archive.open("rb") as file:
        head = file.peek(4096)
        if head.startswith(_ZIP):
            yield from _zip_entries(file, archive.name)
            return
        with _decompressed(file, head) as stream:
            is_tar = _is_tar_header(stream.read(tarfile.BLOCKSIZE))
            stream.seek(0)
            if is_tar:
                yield from _tar_entries(stream, archive.name)
            elif stream is file:
                raise tarfile.ReadError("it is neither a zip nor a tar")
            else:
                # These formats declare no size that can be trusted.
                size, weigh = 0, _scale(archive)
                while block := stream.read(limits.MB):
                    weigh(size := size + len(block))
                stream.seek(0)
                yield _Entry(archive.stem, size, lambda: stream)


def _decompressed(file: io.BufferedReader, head: bytes) -> Any:
    """Return a stream that decompresses the file as it is read."""
    # tarfile's own streams decompress a whole block into memory, and 10 KB of bzip2 can hold gigabytes.
    if head.startswith(_XZ):
        try:
            lzma.LZMADecompressor(memlimit=limits.XZ_MEMORY_BYTES).decompress(head, 1)
        except lzma.LZMAError as error:
            if "limit" in str(error):
                raise MemoryError from error
            raise
        return lzma.open(file)
    return gzip.open(file) if head.startswith(_GZIP) else bz2.open(file) if head.startswith(_BZIP2) else file


def _is_tar_header(block: bytes) -> bool:
    try:
        tarfile.TarInfo.frombuf(block, "utf-8", "replace")
    except tarfile.HeaderError:
        return False
    return True


def _tar_entries(stream: IO[bytes], name: str) -> Iterator[_Entry]:
    metered: Any = _Metered(stream, name)
    with metered.at_most(limits.TAR_HEADER_BYTES):
        tar: Any = tarfile.TarFile(fileobj=metered, errors="replace")
    end = 0
    while True:
        with metered.at_most(limits.TAR_HEADER_BYTES):
            member = tar.next()
        if not member:
            return
        # Each step back in a compressed stream starts again from its first byte.
        stored = [size for _, size in member.sparse or [(0, member.size if member.isfile() else 0)]]
        if min(member.size, *stored) < 0 or member.offset_data + sum(stored) > tar.offset:
            raise tarfile.ReadError("its sizes contradict each other")
        # Headers take time to unpack too, and a sparse file is larger than its place in the tar.
        size, end = max(member.size, tar.offset - end), tar.offset
        yield _Entry(member.name, size, partial(tar.extractfile, member) if member.isfile() else None)
        # tarfile would keep every header that it has seen.
        tar.members.clear()
        tar.pax_headers.clear()


def _zip_entries(file: IO[bytes], name: str) -> Iterator[_Entry]:
    metered: Any = _Metered(file, name)
    with metered.at_most(limits.ZIP_INDEX_BYTES):
        bundle = zipfile.ZipFile(metered)
    for info in bundle.infolist():
        # zipfile puts no bound on what one read of bzip2 or LZMA expands to.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UnusableInput(f"{name} is a zip that is not packed with deflate; unpack it and name the folder")
        is_file = not info.filename.endswith(("/", "\\")) and not stat.S_ISLNK(info.external_attr >> 16)
        size = max(info.file_size, info.compress_size)
        yield _Entry(info.filename, size, partial(bundle.open, info) if is_file else None)
