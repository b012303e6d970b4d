"""`save` and `to_html` write through the same atomic writer."""

import os

import pytest

import entropic_scree as es
from entropic_scree._runtime import open_atomic

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and groups")


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "output").write_bytes(b"previous")
    return path


def write_bytes(path, data):
    with open_atomic(path) as file:
        file.write(data)


@pytest.mark.parametrize("error_type", [OSError, KeyboardInterrupt])
def test_failed_write_keeps_the_previous_file(path, error_type):
    with pytest.raises(error_type), open_atomic(path):
        raise error_type
    assert path.read_bytes() == b"previous"
    assert list(path.parent.iterdir()) == [path]


def test_replacement_follows_links_and_keeps_the_mode(path):
    path.chmod(0o640)
    (link := path.with_name("link")).symlink_to(path)
    write_bytes(str(link), b"new")
    assert path.read_bytes() == b"new"
    assert path.stat().st_mode & 0o777 == 0o640


def test_new_file_has_the_default_mode(path):
    write_bytes(new_path := path.with_name("new"), b"new")
    assert new_path.stat().st_mode == path.stat().st_mode


def test_replacement_keeps_the_group(path):
    groups = {1, 2} if os.geteuid() == 0 else set(os.getgroups())
    if not (other_groups := groups - {path.stat().st_gid}):
        pytest.skip("needs a second group")
    os.chown(path, -1, group := min(other_groups))
    write_bytes(path, b"new")
    assert path.stat().st_gid == group


@pytest.mark.parametrize("method", ["save", "to_html"])
def test_read_only_file_is_not_replaced(path, method):
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        getattr(es.scree(es.datasets.make_roots(100, 6, 1)), method)(path)
    assert path.read_bytes() == b"previous"
