import errno
import os
import stat

import pytest

from ensembleuq.atomic import replace_atomically


def write_atomically(path, text, error=None):
    with replace_atomically(path) as temporary_path:
        temporary_path.write_text(text)
        if error:
            raise error


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path, failure):
    path = tmp_path / "out.csv"
    path.write_text("earlier")
    with pytest.raises(failure):
        write_atomically(path, "half", error=failure)
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]


def test_links_and_permissions_survive(tmp_path):
    path, link = tmp_path / "out.csv", tmp_path / "link.csv"
    path.write_text("earlier")
    path.chmod(0o640)
    link.symlink_to(path)
    write_atomically(link, "new")
    assert link.is_symlink()
    assert path.read_text() == "new"
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_a_new_file_has_ordinary_permissions(tmp_path):
    (tmp_path / "plain").write_text("")
    write_atomically(tmp_path / "atomic", "")
    assert (tmp_path / "atomic").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_an_error_names_the_path_asked_for(tmp_path):
    path = tmp_path / "absent" / "out.csv"
    with pytest.raises(FileNotFoundError) as caught:
        write_atomically(path, "new")
    assert caught.value.filename == str(path)


def test_the_temporary_file_is_a_sibling_and_a_full_disk_names_the_file(tmp_path):
    with replace_atomically(tmp_path / "out.csv") as temporary_path:
        assert list(tmp_path.iterdir()) == [temporary_path]
    with pytest.raises(OSError, match="No space.*out.csv"):
        write_atomically(
            tmp_path / "out.csv", "half", OSError(errno.ENOSPC, "No space left on device")
        )


def test_a_share_that_refuses_permissions_is_still_written(tmp_path, monkeypatch):
    def refuse_operation(*arguments, **options):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    (path := tmp_path / "out.csv").write_text("earlier")
    monkeypatch.setattr(os, "chmod", refuse_operation)
    monkeypatch.setattr(os, "chown", refuse_operation, raising=False)
    write_atomically(path, "new")
    assert path.read_text() == "new"


def test_the_owner_and_group_are_kept(tmp_path, monkeypatch):
    (path := tmp_path / "out.csv").write_text("earlier")
    status, calls = path.stat(), []
    monkeypatch.setattr(os, "chown", lambda path, *ids: calls.append(ids), raising=False)
    write_atomically(path, "new")
    assert calls == [(-1, status.st_gid), (status.st_uid, -1)]
