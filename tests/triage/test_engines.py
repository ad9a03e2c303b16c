from support.logs import traceback

from trainmedic.triage.core.findings import Finding
from trainmedic.triage.core.known_options import KnownOptions
from trainmedic.triage.diagnose import diagnose_with, standard_engines
from trainmedic.triage.engines.base import Engine
from trainmedic.triage.engines.signatures.catalogue import built_in
from trainmedic.triage.parsing.log import Log
from trainmedic.triage.reading.files import read_text

OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"


class Oracle(Engine):
    def explain(self, error):
        return Finding("oracle", "data", "error", "It knows", "", error.hit.evidence)


def first_finding(message, engines):
    return diagnose_with([Log(read_text(traceback(message)))], engines)[0]


def test_a_further_engine_explains_what_the_earlier_ones_do_not():
    engines = standard_engines(KnownOptions(), built_in())
    unknown = first_finding("OddError: no", engines)
    assert (unknown.source, unknown.values) == ("inference", {"exception": "OddError"})
    engines.insert(1, Oracle())
    assert first_finding("OddError: no", engines).id == "oracle"
    assert first_finding(OUT_OF_MEMORY, engines).source == "signature"
