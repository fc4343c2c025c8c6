import hashlib

import pytest

from thermoskl.io import checksums
from thermoskl.io.checksums import checksums_ahead, file_checksum


@pytest.mark.parametrize("size", [0, 100, 256, 1000])
def test_a_checksum_taken_ahead_is_the_files_own_and_does_not_outlive_its_block(
    tmp_path, monkeypatch, size
):
    monkeypatch.setattr(checksums, "PIECE", 256)
    path = tmp_path / "recording.bin"
    for content in b"a" * size, b"b" * size:
        path.write_bytes(content)
        with checksums_ahead([path, tmp_path / "absent", tmp_path]), checksums_ahead([path]):
            assert file_checksum(path) == hashlib.sha256(content).hexdigest()
    with pytest.raises(KeyError), checksums_ahead([path]):
        raise KeyError
    path.write_bytes(b"c" * size)
    assert file_checksum(path) == hashlib.sha256(b"c" * size).hexdigest()
