"""A signature as a reader sees it in the catalogue: as the finding that its example gives."""

from .diagnosis import diagnose
from .findings import Finding
from .log import Log
from .setup import Setup
from .signatures import Catalogue, Signature
from .source import read_text


def showcase(signature: Signature) -> Finding:
    alone = Catalogue((signature,))
    for example in filter(str.strip, signature.examples):
        for finding in diagnose([Log(read_text(example))], Setup(), alone):
            if finding.id == signature.id:
                return finding
    # Harmless messages give no finding, and the user's own signatures need no example.
    return Finding(signature.id, signature.kind, "info", signature.title, signature.explanation)


def message(signature: Signature) -> str:
    return signature.patterns[0].outline
