import gzip
import hashlib
import re
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pandas as pd
import pytest

from ensembleuq.studies import record
from ensembleuq.studies.record import Source, checked_copies, main

MADE_UP = b"flow\n100\n99\n"
PACKED = gzip.compress(MADE_UP, mtime=0)
SHA256 = hashlib.sha256(MADE_UP).hexdigest()


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The file of a made-up study on a loopback server, with all else under tmp_path."""
    file = tmp_path / "log.csv.gz"
    file.write_bytes(PACKED)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        study = SimpleNamespace(
            SOURCES=[Source(f"http://127.0.0.1:{server.server_port}/{file.name}", SHA256)],
            results=lambda path: {"doubled": 2 * pd.read_csv(path)},
        )
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(record, "import_study", {"log": study}.get)
        monkeypatch.setattr(record, "RECORDED", tmp_path)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield file
        server.shutdown()


@pytest.mark.parametrize("copy", [None, ".", "log.csv.gz", "unpacked.txt"])
def test_a_download_and_each_kind_of_copy_record_the_same(served, tmp_path, copy):
    (tmp_path / "unpacked.txt").write_bytes(MADE_UP)
    main(["log", str(tmp_path / copy)] if copy else ["log"])
    assert (tmp_path / "doubled.csv").read_text() == "flow\n200\n198\n"


@pytest.mark.parametrize("downloaded", [True, False])
@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        pytest.param(gzip.compress(MADE_UP + b"1\n"), "SHA256", id="other contents"),
        pytest.param(PACKED[:-12], "ended before", id="cut short"),
        pytest.param(PACKED[:10] + b"\xff" * 40, "decompressing", id="damaged"),
        pytest.param(b"<html>Moved</html>", "Not a gzipped file", id="web page"),
        pytest.param(None, "not found|No such file", id="missing"),
    ],
)
def test_a_bad_file_gets_one_line_and_changes_nothing(
    served, tmp_path, capsys, downloaded, contents, cause
):
    served.unlink()
    if contents:
        served.write_bytes(contents)
    table = tmp_path / "doubled.csv"
    table.write_text("earlier")
    with pytest.raises(SystemExit, match="1"):
        main(["log"] if downloaded else ["log", str(served)])
    message = capsys.readouterr().err.splitlines()[-1]
    assert message.startswith("error: ")
    assert served.name in message
    assert re.search(cause, message)
    assert table.read_text() == "earlier"


def test_a_study_of_several_files_needs_their_folder(tmp_path):
    sources = [Source((tmp_path / name).as_uri(), SHA256) for name in ("a.csv", "b.csv")]
    for source in sources:
        (tmp_path / source.name).write_bytes(MADE_UP)
    with checked_copies(sources, tmp_path) as paths:
        assert [path.name for path in paths] == ["a.csv", "b.csv"]
    with (
        pytest.raises(ValueError, match="folder that holds a.csv and b.csv"),
        checked_copies(sources, tmp_path / "a.csv"),
    ):
        pass


def test_a_study_is_found_by_its_module_name():
    assert record.import_study("coatings").__name__ == "ensembleuq.studies.coatings"
    assert record.import_study("daisy").__name__ == "ensembleuq.studies.reactor_daisy"
    for name in ("claims", "unknown", ""):
        with pytest.raises(ValueError, match="Choose from coatings, digester"):
            record.import_study(name)
