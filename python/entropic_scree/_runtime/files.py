"""Atomic file writes."""

import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

type FilePath = str | os.PathLike[str]

_WRITE_BITS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def validate_path(path: FilePath) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a str or os.PathLike, not {type(path).__name__}.")
    return Path(path).expanduser()


@contextmanager
def open_atomic(path: FilePath) -> Iterator[IO[bytes]]:
    """Yield a temporary binary file that replaces `path` if the block succeeds.

    A symbolic link is followed. An existing file keeps its mode and its group.
    """
    target = validate_path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no directory {target.parent}.")
    status = target.stat() if target.exists() else None
    if status and not stat.S_ISREG(status.st_mode):
        error_type = IsADirectoryError if stat.S_ISDIR(status.st_mode) else OSError
        raise error_type(f"Cannot write {path}: it is not a regular file.")
    # A rename needs only the directory's permission, and os.access() allows root everything.
    if status and not (status.st_mode & _WRITE_BITS and os.access(target, os.W_OK)):
        raise PermissionError(f"Cannot write {path}: the file is read-only.")

    def open_descriptor(name: str, flags: int) -> int:
        # Until its group is set, the replacement of an existing file is private.
        return os.open(name, flags, 0o600 if status else 0o666)

    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with open(temporary, "xb", opener=open_descriptor) as file:
            if status:
                _copy_permissions(status, temporary, path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def _copy_permissions(status: os.stat_result, temporary: Path, path: FilePath) -> None:
    created = temporary.stat()
    # Only root can give a file to another owner.
    owner = status.st_uid if created.st_uid == 0 else created.st_uid
    if (created.st_uid, created.st_gid) != (owner, status.st_gid):
        try:
            os.chown(temporary, owner, status.st_gid)
        except PermissionError as error:
            raise PermissionError(
                f"Cannot replace {path} and keep its group ({status.st_gid}), which this process "
                "is not a member of. Write to another path."
            ) from error
    temporary.chmod(stat.S_IMODE(status.st_mode))
