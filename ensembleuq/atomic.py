"""Replace a file in one step, so that a failed write leaves the earlier one intact."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replace_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary file beside `path`, which replaces it if the block ends without error.

    A symbolic link is written through. An existing file keeps its permissions, owner and group
    where the file system allows. A device or pipe, such as ``/dev/stdout``, is yielded itself.
    """
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)
        return
    target = Path(path).resolve()
    temporary = target.with_name(f".draft-{secrets.token_hex(4)}{target.suffix}")
    try:
        temporary.touch(target.stat().st_mode | 0o600 if target.exists() else 0o666, exist_ok=False)
        try:
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                _copy_permissions(target, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        # A full disk names no file.
        if error.errno and str(error.filename or temporary) == str(temporary):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise


def _copy_permissions(source: Path, destination: Path) -> None:
    """Copy what can be copied: many network shares refuse all, and only root may give an owner."""
    status = source.stat()
    for owner, group in [(-1, status.st_gid), (status.st_uid, -1)] if hasattr(os, "chown") else ():
        with suppress(OSError):
            os.chown(destination, owner, group)
    with suppress(OSError):
        shutil.copymode(source, destination)
