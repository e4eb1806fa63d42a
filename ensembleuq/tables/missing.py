"""The markers that historians, spreadsheets and people write where a value is missing."""

import re

from ensembleuq.censoring import BELOW_DETECTION

# Missing in any column. Arrow matches this against shapes too, so it keeps to RE2's syntax.
NO_VALUE = re.compile(
    r"(?i)#(n/a|nv|[a-z/0-9_ ]+[!?]|#+)|n/a|-?nan|nat|<na>|\(?null\)?|\\n"
    r"|(\[-?\d+\] ?)?(no (good )?(data|value|sample|result).*|bad[ _](input|data|quality|total)"
    r"|i/o timeout|(calc|comm) (fail(ed|ure)?|off)|pt created|scan (off|timeout)"
    r"|(intf|unit) (shut|down)|not connect(ed)?|(arc )?off-line|out of serv(ice)?"
    r"|(over|under) range|tag not found|invalid data)"
)

BRACKETED = re.compile(r"\([-.,\d ]+\)")  # a lab's doubtful result
CENSORED = re.compile(r"(?i)[<>≤≥]=? ?([-+]?[.,]?\d.*|u?lo[dq]|[mr]?dl)")

# Missing among numbers or dates, however many there are, but valid names for a category.
NO_NUMBER = re.compile(
    r"(?i)[-–—?.*/x]+|[-+]?(inf(inity)?|∞)|n\.? ?[abdm]\.?|k\. ?a\.|none|missing|bad|err(or)?"
    r"|fail(ed)?|invalid|shutdown|configure|offline|timeout|pending|not \w+"
)


def is_missing_marker(text: str) -> bool:
    """Whether `text` is a known substitute for a measured value."""
    patterns = (NO_VALUE, NO_NUMBER, BRACKETED, CENSORED, BELOW_DETECTION)
    return any(pattern.fullmatch(text) for pattern in patterns)
