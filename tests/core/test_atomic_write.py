"""Atomic replacement, and the paths that cannot be replaced."""

import os
import stat

import pytest

from structent.core.atomic_write import open_atomic, write_text


def test_replacement_follows_a_symlink_and_keeps_the_mode(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)
    write_text(link, "new")
    assert link.is_symlink()
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("new", 0o640)


def test_error_in_the_block_leaves_no_file(tmp_path):
    with pytest.raises(KeyError), open_atomic(tmp_path / "file"):
        raise KeyError
    assert not list(tmp_path.iterdir())


def test_write_protected_file_is_refused(tmp_path, monkeypatch):
    (tmp_path / "file").write_text("old")
    monkeypatch.setattr(os, "access", lambda *_: False)  # root ignores a real file mode
    with pytest.raises(PermissionError):
        write_text(tmp_path / "file", "new")
    assert (tmp_path / "file").read_text() == "old"


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
def test_descriptor_path_appends_to_its_file(tmp_path):
    log, link = tmp_path / "log", tmp_path / "link"
    log.write_text("old\n")
    with log.open("a") as file:
        link.symlink_to(f"/dev/fd/{file.fileno()}")
        write_text(f"/dev/fd/{file.fileno()}", "direct\n")
        write_text(link, "linked\n")
    assert log.read_text() == "old\ndirect\nlinked\n"
