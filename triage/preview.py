"""Previews a signature for the catalogue, as the finding that its example gives."""

from .core.findings import Finding
from .core.known_options import KnownOptions
from .diagnose import diagnose
from .engines.signatures.catalogue import Catalogue, Signature
from .parsing.log import Log
from .reading.files import read_text


def preview(signature: Signature) -> Finding:
    alone = Catalogue((signature,))
    for example in filter(str.strip, signature.examples):
        for finding in diagnose([Log(read_text(example))], KnownOptions(is_example=True), alone):
            if finding.id == signature.id:
                return finding
    # Harmless messages give no finding, and the user's own signatures need no example.
    return Finding(
        signature.id,
        signature.kind,
        "info",
        signature.title,
        signature.explanation,
        source="signature",
    )


def message(signature: Signature) -> str:
    return signature.patterns[0].outline
