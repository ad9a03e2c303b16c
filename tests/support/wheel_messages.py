"""Reads the text of a package's messages, from the sources and libraries in its wheel."""

import re
import tarfile
import zipfile

_SOURCE = re.compile(r".*\.(?:py|pyx|pxi|h|c|cuh|cpp|cu)")
_COMPILED = re.compile(r".*\.so(?:\.[\d.]+)?|.*/(?:raylet|gcs_server|wandb-core)")
_TESTS = re.compile(r"(?:^|/)(?:tests?|testing)/")
_PRINTABLE = re.compile(rb"[\t\n -~]{6,}")
# A comment may quote a message that is gone.
_COMMENT = re.compile(rb"^[ \t]*(?:# |//).*", re.MULTILINE)
_JOINT = re.compile(rb"""["'][ \\]*\n\s*(?:\+ |<< )?(?:f|r|rf|fr)?["']|\\[nt]""")
_BLOCK_BYTES = 1 << 24


def plain(text):
    """Drops spaces, quotes and backslashes, which a source spells otherwise than its output."""
    return text.translate(None, b" \t\r\n\"'\\")


def messages_in(archive, *, compiled):
    """Returns the plain text, with the strings that a source continues on its next line joined."""
    parts = []
    for name, file in _files(archive):
        if _SOURCE.fullmatch(name) and not _TESTS.search(name):
            source = _JOINT.sub(b"", _COMMENT.sub(b"", file.read()))
            parts.append(source.replace(b"{{", b"{").replace(b"}}", b"}"))
        elif compiled and _COMPILED.fullmatch(name):
            while block := file.read(_BLOCK_BYTES) + file.readline():
                parts.append(b"\0".join(_PRINTABLE.findall(block)))
    return b"\0".join(map(plain, parts))


def _files(archive):
    if archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as wheel:
            for name in wheel.namelist():
                with wheel.open(name) as file:
                    yield name, file
    else:
        with tarfile.open(archive) as sources:
            yield from ((item.name, sources.extractfile(item)) for item in sources if item.isfile())
