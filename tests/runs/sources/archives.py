"""Archives entry by entry, so that their headers can say what no packer would."""

import io
import tarfile
import zipfile

from tests.made_up import invocation, model

LOG = invocation(1, "build", *model("orders", "division by zero"))
DIVISION = [("orders", "division-by-zero")]


def header(name, kind=tarfile.REGTYPE, **fields):
    member = tarfile.TarInfo(name)
    for field, value in {"type": kind, **fields}.items():
        setattr(member, field, value)
    return member.tobuf()


def entry(name, data=b"", kind=tarfile.REGTYPE):
    return header(name, kind, size=len(data)) + data + bytes(-len(data) % tarfile.BLOCKSIZE)


def zipped(contents, method=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as bundle:
        for name, data in contents.items():
            bundle.writestr(name, data)
    return stream.getvalue()


RUN = entry("logs/dbt.log", LOG.encode())
