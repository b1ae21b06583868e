import io
import os
import tarfile

from gangly._model.submission import Code
from gangly._storage.packing import content_digest, packed
from gangly._storage.snapshots import freeze


def code_in(folder, data):
    folder.mkdir()
    (folder / "a").write_bytes(data)
    return Code(str(folder), ("a",))


def test_the_limit_is_on_the_compressed_size_frozen_or_not(tmp_path):
    store = str(tmp_path / "store")
    zeros, noise = code_in(tmp_path / "z", bytes(10**6)), code_in(tmp_path / "n", os.urandom(10**5))
    for code in (zeros, zeros._replace(archive=freeze(zeros, store))):
        with tarfile.open(fileobj=io.BytesIO(packed(code, store, 10**4))) as archive:
            assert archive.getmember("a").size == 10**6
    for code in (noise, noise._replace(archive=freeze(noise, store))):
        assert packed(code, store, 10**4) is None


def test_a_digest_follows_content_and_not_times(tmp_path):
    codes = [code_in(tmp_path / str(n), data) for n, data in enumerate((b"x", b"x", b"y"))]
    os.utime(tmp_path / "1" / "a", (0, 0))
    first, same, other = (content_digest(tmp_path / freeze(c, str(tmp_path))) for c in codes)
    assert first == same != other
