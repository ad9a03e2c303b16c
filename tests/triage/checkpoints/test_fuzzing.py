"""Tests seeded mutations of real files. TRAINMEDIC_FUZZ_ROUNDS makes the run longer."""

import contextlib
import io
import os
import pickle
import pickletools
import random

import pytest
from support.checkpoint_samples import marker, rewritten, samples

from trainmedic.triage.checkpoints.advice import findings_about
from trainmedic.triage.checkpoints.checkpoint_file import inspect_file
from trainmedic.triage.checkpoints.inspection import inspect

ROUNDS = int(os.environ.get("TRAINMEDIC_FUZZ_ROUNDS", "200"))
OPCODES = [opcode.code.encode("latin-1") for opcode in pickletools.opcodes]
ZIPS = ["kinds.pt", "rng_state.pth", "dangerous_zip.pt", "dtensor.pt", "packed.npz", "script.pt"]
OTHERS = ["legacy.pt", "weights.safetensors", "objects.npy", "bare_0.pkl", "bare_5.pkl"]

pytestmark = pytest.mark.filterwarnings("ignore:invalid .*escape sequence")


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 5])):
        at, other = chance.randrange(len(data) + 1), chance.randrange(len(data) + 1)
        data[at : at + chance.choice([0, 1, 1, 1, 4, 30])] = chance.choice(
            [
                chance.randbytes(1),
                chance.choice(OPCODES),
                b"\xff" * 4,
                b"",
                data[other : other + 20],
            ]
        )
    return bytes(data)


@pytest.mark.parametrize("name", ZIPS + OTHERS)
def test_a_mutated_file_gets_a_verdict(tmp_path, name):
    chance, source, path = random.Random(name), samples() / name, tmp_path / "mutant"

    def mutate_member(member, data):
        return mutated(data, chance) if member.endswith((".pkl", ".npy")) else data

    verdicts = set()
    for number in range(ROUNDS):
        if name in ZIPS and number % 2:
            rewritten(source, path, mutate_member)
        else:
            path.write_bytes(mutated(source.read_bytes(), chance))
        inspection = inspect(path)
        (file,) = inspection.files
        assert findings_about(inspection) or file.verdict == "plain"
        assert not (file.allow_list and file.verdict in {"dangerous", "unreadable"})
        verdicts.add(file.verdict)
    assert "unreadable" in verdicts
    assert not marker().exists()


class Recorder(pickle._Unpickler):
    """Works as Python's own loader, with every import replaced by a harmless class."""

    def find_class(self, module, name):
        self.asked.append(f"{module}.{name}")
        return type("Inert", (), {"__init__": lambda *_: None, "__setstate__": lambda *_: None})


@pytest.mark.slow
def test_no_import_that_pythons_loader_makes_is_missed(tmp_path):
    pieces = [
        *(bytes([code]) for code in b"()]}N02\x94\x94\x93\x93\x85\x86tlRbao\x81e1"),
        *(b"Va\n", b"S'b'\n", b"\x8c\x01c", b"U\x01d", b"X\x01\0\0\0e", b"cf\ng\n", b"(ih\ni\n"),
        *(b"h\0", b"h\1", b"q\0", b"p1\n", b"g1\n", b"K\1", b"\x95\x04" + bytes(7)),
    ]
    chance, path, compared = random.Random(0), tmp_path / "made-up", 0
    for _ in range(ROUNDS * 25):
        data = b"\x80\x04Vx\nVy\n" + b"".join(chance.choices(pieces, k=8)) + b"."
        loader = Recorder(io.BytesIO(data))
        loader.asked = []
        with contextlib.suppress(Exception):
            loader.load()
        path.write_bytes(data)
        file = inspect_file(path)
        if loader.asked and not file.problem:
            compared += 1
            assert set(loader.asked) <= set(file.imports), data
    assert compared > ROUNDS // 2
