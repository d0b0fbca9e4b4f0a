import os
import stat

import pytest

from rncproof import files
from rncproof.errors import InputError
from rncproof.files import read_bytes, read_text, write_atomically

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs modes, links and pipes")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_text_with_a_byte_order_mark(tmp_path, encoding):
    (tmp_path / "f").write_bytes("\ufeffκ".encode(encoding))
    assert read_text(tmp_path / "f") == "κ"


def test_unreadable_files(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="missing: cannot be read: no such file"):
        read_bytes(tmp_path / "missing")
    with pytest.raises(InputError, match="it is a directory"):
        read_bytes(tmp_path)
    with pytest.raises(InputError, match="the name of an input file is empty"):
        read_bytes("")
    (tmp_path / "f").write_bytes(b"caf\xe9 ")
    with pytest.raises(InputError, match="line 1, column 4: the byte 0xe9"):
        read_text(tmp_path / "f")
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 4)
    with pytest.raises(InputError, match="larger than the limit"):
        read_bytes(tmp_path / "f")


def test_unwritable_files(tmp_path):
    with pytest.raises(InputError, match="its folder does not exist"):
        write_atomically(tmp_path / "missing" / "f", "")
    with pytest.raises(InputError, match="it is a directory"):
        write_atomically(tmp_path, "")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    write_atomically(tmp_path / "f", "κ")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(InputError, match="no space left"):
        write_atomically(tmp_path / "f", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == ["κ".encode()]


@posix_only
def test_permissions_are_those_of_an_ordinary_write(tmp_path):
    (tmp_path / "ordinary").touch()
    write_atomically(tmp_path / "f", "")
    assert (tmp_path / "f").stat().st_mode == (tmp_path / "ordinary").stat().st_mode
    (tmp_path / "f").chmod(0o640)
    write_atomically(tmp_path / "f", "")
    assert stat.S_IMODE((tmp_path / "f").stat().st_mode) == 0o640


@posix_only
def test_links_and_pipes_are_written_through(tmp_path):
    (tmp_path / "link").symlink_to("f")
    write_atomically(tmp_path / "link", "text")
    assert (tmp_path / "f").read_text() == "text"
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        write_atomically(tmp_path / "pipe", "text")
        assert pipe.read() == b"text"
