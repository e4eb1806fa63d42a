import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_python_example_runs_and_covers(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    exec(re.search(r"```python\n(.*?)```", Path("README.md").read_text("utf-8"), re.S)[1], names)
    assert names["coverage"](names["y"][200:], names["intervals"]) > 0.85
