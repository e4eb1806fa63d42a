"""Save and load models as arrays and JSON. Loading runs no code from the file."""

import hashlib
import json
import os
import zipfile
from typing import Any, BinaryIO

import numpy as np

from ensembleuq.atomic import replace_atomically
from ensembleuq.serialization.codec import decode_tree, encode_model
from ensembleuq.serialization.migrations import VERSION, migrate
from ensembleuq.serialization.records import restore_model

FORMAT = "ensembleuq model"
MAX_BYTES = 2**30
MAX_JSON_BYTES = 2**26


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write one of this package's models to `path`, replacing an earlier file in one step.

    Parameters
    ----------
    model : estimator or PlantModel
        Fitted or not.
    path : path-like
        The file, such as ``model.npz``.

    Raises
    ------
    TypeError
        If the model holds anything but this package's own classes and plain data, such as a
        scikit-learn tree. Nothing is written.

    Examples
    --------
    >>> import tempfile
    >>> from ensembleuq import NetworkRegressor
    >>> network = NetworkRegressor(random_state=0).fit([[0], [1], [2]], [0, 1, 4])
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     save(network, f"{directory}/model.npz")
    ...     loaded = load(f"{directory}/model.npz")
    >>> bool(loaded.predict([[1.5]]) == network.predict([[1.5]]))
    True
    """
    tree, pools = encode_model(model)
    members = {"model": _encode_json(tree)} | pools
    members = {name: a.astype(a.dtype.newbyteorder("<"), copy=False) for name, a in members.items()}
    header = {"format": FORMAT, "version": VERSION, "sha256": _compute_digest(members)}
    with replace_atomically(path) as draft, draft.open("wb+") as file:
        np.savez(file, header=_encode_json(header), **members)  # type: ignore[arg-type]
        _check_size(file, path)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. It predicts exactly as the saved one did.

    Parameters
    ----------
    path : path-like
        A file of this or any earlier release.

    Raises
    ------
    ValueError
        With one line, if the file is foreign, damaged, too large or of a newer format.
    """
    with open(path, "rb") as file:
        try:
            _check_size(file, path)
            file.seek(0)
            with np.load(file, allow_pickle=False) as archive:
                header = json.loads(archive["header"].tobytes())
                if header["format"] == FORMAT and (version := header["version"]) > VERSION:
                    raise _UnsupportedFileError(
                        f"{path} has model format {version:g}, and this ensembleuq reads "
                        f"up to {VERSION}. Upgrade ensembleuq, or fit the model again."
                    )
                members = {name: archive[name] for name in archive if name != "header"}
            if header != {"format": FORMAT, "version": version, "sha256": _compute_digest(members)}:
                raise ValueError("The header does not match the contents.")
            tree = json.loads(members.pop("model").tobytes())
            record = decode_tree({key: tree[key] for key in ("class", "state")}, members)
            return restore_model(migrate(record, version))
        except _UnsupportedFileError, ImportError:
            raise
        except Exception as error:  # zip, NumPy and JSON each fail in many ways of their own.
            raise ValueError(f"{path} is not an ensembleuq model, or is damaged.") from error


class _UnsupportedFileError(ValueError):
    """A file that may well be sound, but that this version will not read."""


def _check_size(file: BinaryIO, path: str | os.PathLike[str]) -> None:
    with zipfile.ZipFile(file) as archive:
        sizes = [(member.filename, member.file_size) for member in archive.infolist()]
    text = sum(size for name, size in sizes if name.startswith(("header", "model")))
    if sum(size for _, size in sizes) > MAX_BYTES or text > MAX_JSON_BYTES:
        raise _UnsupportedFileError(
            f"{path} is past the limit for a model file: {MAX_BYTES >> 20} MiB unpacked, "
            f"of which {MAX_JSON_BYTES >> 20} MiB may be JSON."
        )


def _encode_json(value: Any) -> np.ndarray:
    text = json.dumps(value, allow_nan=False, separators=(",", ":"))
    return np.frombuffer(text.encode("ascii"), dtype=np.uint8)


def _compute_digest(members: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name in sorted(members):
        digest.update(members[name].data)
    return digest.hexdigest()
