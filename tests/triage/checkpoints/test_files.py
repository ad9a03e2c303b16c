import gzip
import io
import json
import os
import pickle
import struct
import tarfile
import zipfile

import pytest
from support.checkpoint_samples import copy, marker, rewritten, samples

from trainmedic.triage.checkpoints.checkpoint_file import inspect_file

SYSTEM = b"cos\nsystem\n"


def sample(name):
    return inspect_file(samples() / name)


@pytest.fixture
def inspected(tmp_path):
    def write_and_inspect(data):
        (tmp_path / "file").write_bytes(data)
        return inspect_file(tmp_path / "file")

    return write_and_inspect


def zipped(members, compression=zipfile.ZIP_STORED):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", compression) as writer:
        for name, data in members.items():
            writer.writestr(name, data)
    return archive.getvalue()


@pytest.mark.parametrize(
    ("name", "format", "purpose", "needed_for", "verdict"),
    [
        ("weights.pt", "torch-zip", "weights", "inference", "plain"),
        ("legacy.pt", "torch-legacy", "weights", "inference", "plain"),
        ("protocol_5.pt", "torch-zip", "weights", "inference", "plain"),
        ("weights.safetensors", "safetensors", "weights", "inference", "plain"),
        ("optimizer.pt", "torch-zip", "optimizer", "resuming", "plain"),
        ("scheduler.pt", "torch-zip", "scheduler", "resuming", "plain"),
        ("rng_state.pth", "torch-zip", "rng-state", "resuming", "needs-allow-list"),
        ("rng_legacy.pth", "torch-legacy", "rng-state", "resuming", "needs-allow-list"),
        ("training_args.bin", "torch-zip", "arguments", "neither", "needs-allow-list"),
        ("whole_state.pt", "torch-zip", "weights", "inference", "needs-allow-list"),
        ("dtensor.pt", "torch-zip", "weights", "inference", "needs-allow-list"),
        ("custom.pt", "torch-zip", "weights", "inference", "unknown-imports"),
        ("module.pt", "torch-zip", "weights", "inference", "unknown-imports"),
        ("module_legacy.pt", "torch-legacy", "weights", "inference", "unknown-imports"),
        ("script.pt", "torchscript", "weights", "inference", "dangerous"),
        ("array.npy", "npy", "arrays", "unknown", "plain"),
        ("objects.npy", "npy", "arrays", "unknown", "needs-allow-list"),
        ("arrays.npz", "npz", "arrays", "unknown", "plain"),
        ("packed.npz", "npz", "arrays", "unknown", "plain"),
        *((f"bare_{n}.pkl", "pickle", "arrays", "unknown", "needs-allow-list") for n in range(6)),
    ],
)
def test_content_decides_whatever_the_name(tmp_path, name, format, purpose, needed_for, verdict):
    file = inspect_file(copy(name, tmp_path / "notes.txt"))
    assert (file.format, file.purpose, file.needed_for) == (format, purpose, needed_for)
    assert (file.verdict, file.problem) == (verdict, None)


def test_every_container_gives_the_same_tensors():
    expected = sorted(sample("weights.safetensors").tensors)
    assert ("0.weight", "float32", (4, 3)) in expected
    for name in ("weights.pt", "legacy.pt", "protocol_1.pt", "protocol_4.pt", "module.pt"):
        assert sorted(sample(name).tensors) == expected, name
    for name in ("arrays.npz", "packed.npz", *(f"bare_{n}.pkl" for n in range(6))):
        assert sample(name).tensors[0] == ("a", "float32", (2, 3)), name


def test_unusual_tensors():
    assert set(sample("kinds.pt").tensors) > {
        ("tied", "float32", (3, 4)),
        ("transposed", "float32", (4, 3)),
        ("scalar", "int64", ()),
        ("parameter", "bfloat16", (2,)),
        ("float8", "float8_e4m3fn", (3,)),
        ("sparse", "sparse float32", (2, 2)),
        ("meta", "float32", (2, 5)),
        ("quantized", "qint8", (6,)),
    }
    assert sample("dtensor.pt").tensors == (("w", "float32", (4, 2)),)


def test_dangerous_files_get_no_list_and_never_run():
    files = [inspect_file(path) for path in samples().glob("dangerous_*")]
    assert len(files) == 12
    assert {(file.verdict, file.allow_list, file.problem) for file in files} == {
        ("dangerous", (), None)
    }
    assert not marker().exists()


def test_the_marker_is_live(tmp_path):
    data = (samples() / "dangerous_0.pkl").read_bytes()
    pickle.loads(data.replace(bytes(marker()), bytes(tmp_path / "fired")))
    assert (tmp_path / "fired").exists()


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(b"(S'true'\nios\nsystem\n.", id="INST"),
        pytest.param(b"(" + SYSTEM + b"S'true'\no.", id="OBJ"),
        pytest.param(b"\x80\x04\x8c\x02os\x94\x8c\x01x\x9400h\x00\x8c\x06system\x93.", id="memo"),
        pytest.param(b"S'\\x6fs'\nVsyst\\u0065m\n\x93.", id="escapes"),
        pytest.param(b"Vos\nVsystem\nVtorch\nVSize\n00\x93.", id="decoy popped"),
        pytest.param(b"\x80\x04ctorch\nserialization.os.system\n.", id="through a module"),
        pytest.param(b"\x80\x04c_codecs\nencode\n(Vbf\nVrot13\ntRVsystem\n\x93.", id="computed"),
        pytest.param(b"\x80\x02ccommands\ngetoutput\n.", id="Python 2's name"),
        pytest.param(b"\x80\x04cpathlib\nPosixPath.write_text\n.", id="a data type's method"),
        pytest.param(pickle.dumps(1) + pickle.dumps([2], 0) + SYSTEM + b".", id="third pickle"),
        pytest.param(b"\x80\x02" + SYSTEM + b"\xff", id="before a break"),
        pytest.param(zipped({"a/data.pkl": b"\xff", "a/DATA.PKL": SYSTEM + b"."}), id="twin"),
        pytest.param(zipped({"notes.txt": SYSTEM + b"."}, zipfile.ZIP_DEFLATED), id="member"),
        pytest.param(zipped({"in": zipped({"a/data.pkl": SYSTEM + b"."})}), id="zip in a zip"),
        pytest.param(
            zipped({"a/data.pkl": SYSTEM + b"."})
            + zipped({"a/data.pkl": b"N.", "a/version": b"3"}),
            id="two zips",
        ),
        pytest.param(
            b'X\x08\0\0\0\0\0\0{"abc' + SYSTEM + b".", id="a safetensors header as a pickle"
        ),
    ],
)
def test_hidden_imports_are_found(inspected, data):
    assert inspected(data).verdict == "dangerous"


@pytest.mark.parametrize("data", [b"\x80\x02\x82\x05.", b"\x80\x02ctorch\nSize2\n."])
def test_nothing_is_trusted_for_its_package_or_for_having_no_name(inspected, data):
    assert inspected(data).verdict == "unknown-imports"


def test_checksums_and_flags_that_torch_ignores_hide_nothing(inspected):
    data = bytearray((samples() / "dangerous_zip.pt").read_bytes())
    entry = data.index(b"PK\x01\x02")
    data[entry + 8] |= 0x21  # encrypted and patched
    data[entry + 16] ^= 0xFF  # the checksum
    data[30] ^= 1  # the name in the local header
    file = inspected(data)
    assert (file.verdict, file.problem) == ("dangerous", None)


@pytest.mark.parametrize(
    "name",
    ["weights.pt", "legacy.pt", "weights.safetensors", "array.npy", "packed.npz", "bare_4.pkl"],
)
def test_a_file_cut_anywhere_is_unreadable(inspected, name):
    data = (samples() / name).read_bytes()
    lengths = [*range(0, len(data), 7), len(data) - 1]
    assert {inspected(data[:length]).verdict for length in lengths} == {"unreadable"}


@pytest.mark.parametrize("name", ["weights.pt", "legacy.pt", "weights.safetensors"])
def test_a_cut_file_keeps_what_came_before_the_break(inspected, name):
    file, whole = inspected((samples() / name).read_bytes()[:-30]), sample(name)
    assert "truncated" in file.problem
    assert (file.format, file.imports, file.tensors) == (whole.format, whole.imports, whole.tensors)


def test_a_missing_storage(tmp_path):
    def drop(name, data):
        return None if name.endswith("data/1") else data

    file = inspect_file(rewritten(samples() / "weights.pt", tmp_path / "w.pt", drop))
    assert (file.verdict, "record '1'" in file.problem) == ("unreadable", True)


def tarred():
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as writer:
        writer.addfile(tarfile.TarInfo("pickle"))
    return archive.getvalue()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS"),
        (b"<!DOCTYPE html><html>", "web page"),
        (bytes(4096), "zeros"),
        (gzip.compress(SYSTEM), "gzip"),
        (tarred(), "tar"),
        (b"cat\ndog\nbird\n", "not a torch file"),
        (b"import os\nimport sys\n", "not a torch file"),
        (zipped({"model.pkl": gzip.compress(SYSTEM)}), "gzip"),
        (b"\x80\x04\x95\x02" + bytes(7) + b"\x8c\x02os.", "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_content_is_named(inspected, data, words):
    file = inspected(data)
    assert (file.verdict, words in file.problem) == ("unreadable", True)


def test_a_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert inspect_file(tmp_path / "pipe").problem == "It is not a regular file."


def test_no_length_of_safetensors_header_is_taken_for_a_pickle(inspected):
    header = json.dumps({"w": {"dtype": "U8", "shape": [9], "data_offsets": [0, 9]}}).encode()
    for length in range(len(header), 1500):
        file = inspected(struct.pack("<Q", length) + header.ljust(length) + b"ab\ncd\nef.")
        assert (file.format, file.verdict) == ("safetensors", "plain"), length


def test_pickles_that_share_a_memo(inspected):
    stream, shared = io.BytesIO(), ["same"]
    pickler = pickle.Pickler(stream, 2)
    pickler.dump(shared)
    pickler.dump([shared])
    assert inspected(stream.getvalue()).verdict == "plain"


def test_cycles_and_doubling_references_end(inspected):
    value = [[]]
    value[0].append(value)
    for _ in range(200):
        value = (value, value)
    assert inspected(pickle.dumps(value)).verdict == "plain"


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: b"\x80\x02" + b"(" * 100_000, "levels of nesting"),
        (lambda: b"\x80\x02N" + b"\x85" * 100_000 + b".", "levels of nesting"),
        (lambda: b"\x80\x04N" + b"\x98" * 2_000_000 + b".", "pickle instructions"),
        (lambda: b"\x80\x02V" + b"a" * (65 << 20) + b"\n.", "64 MiB of pickle"),
        (lambda: b"\x80\x02" + b"".join(b"ca\nb%d\n" % n for n in range(6000)), "5,000 imports"),
        (lambda: zipped({"a/data.pkl": bytes(129 << 20)}, zipfile.ZIP_DEFLATED), "zip expansion"),
        (lambda: zipped({"a": zipped({"b": zipped({"c": zipped({"d": b""})})})}), "inside each"),
        (lambda: zipped({f"{n}".ljust(60_000, "x"): b"" for n in range(300)}), "zip directory"),
        (lambda: struct.pack("<Q", 33 << 20) + b"{" * (33 << 20), "32 MiB of header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_input_past_a_limit_is_refused(inspected, make, limit):
    file = inspected(make())
    assert file.verdict == "unreadable"
    assert "past Trainmedic's limit" in file.problem
    assert limit in file.problem


def test_a_zip_that_understates_its_expansion_is_refused_too(inspected):
    data = bytearray(zipped({"a/data.pkl": bytes(129 << 20)}, zipfile.ZIP_DEFLATED))
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 10)
    assert "zip expansion" in inspected(data).problem
