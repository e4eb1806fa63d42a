"""The ways to set the project up agree with one another, and say what is wrong."""

import os
import re
import shutil
import subprocess
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement

from ensembleuq.studies.sources import REPOSITORY

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text("utf-8"))["project"]
*CONDA, PIP = yaml.safe_load((REPOSITORY / "environment.yml").read_text("utf-8"))["dependencies"]


def test_conda_supplies_the_python_that_the_package_needs_and_no_library():
    assert set(CONDA) == {"python" + PROJECT["requires-python"], "make", "pip"}


def test_ci_runs_the_least_python_that_the_package_allows():
    version = (REPOSITORY / ".python-version").read_text("utf-8").strip()
    assert PROJECT["requires-python"] == f">={version}"


def test_pip_adds_the_rest():
    assert PIP["pip"] == ["-e .[dev]"]


def test_every_platform_gets_the_same_xgboost():
    pins = (REPOSITORY / "constraints.txt").read_text("utf-8").splitlines()
    assert len({Requirement(pin).specifier for pin in pins if pin.startswith("xgboost")}) == 1


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_an_old_python_gets_one_line_and_leaves_no_environment(tmp_path):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(REPOSITORY / name, tmp_path)
    old = tmp_path / "python3.9"  # It answers --version, and fails the test of its version.
    old.write_text('#!/bin/sh\n[ "$1" = --version ] && echo Python 3.9.18\n')
    old.chmod(0o755)
    command = ["make", "book", f"BASE_PYTHON={old}"]
    done = subprocess.run(
        command, cwd=tmp_path, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True
    )
    (line,) = (done.stdout + done.stderr).splitlines()
    assert re.search("3.15 or later is needed.* is Python 3.9.18", line)
    assert done.returncode != 0
    assert not (tmp_path / ".venv").exists()
