"""Text that any terminal can take. Users' names may hold anything, and an output may not be Unicode."""

import codecs
import io
import re
import sys

# Control characters, line separators, overrides of the writing direction, and a file name's undecodable bytes.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_IN_ASCII = str.maketrans({"■": "#", "·": ".", "×": "x", "±": "+/-", "−": "-", "–": "-", "…": "..."})


def printable(text: str) -> str:
    r"""One line, with whatever a terminal would act on spelt out, as in `\x1b` and `\n`."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def print_fields(*fields: str) -> None:
    """A line for programs to read: tabs only between the fields, and no character turned into a similar one."""
    line, encoding = "\t".join(map(printable, fields)), sys.stdout.encoding
    print(line.encode(encoding, "backslashreplace").decode(encoding))


def replace_unencodable_output() -> None:
    """From here on, our symbols become ASCII where the output lacks them, and other such characters are escaped."""
    codecs.register_error(__name__, _as_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=__name__)


def _as_ascii(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end].translate(_IN_ASCII)
    return lacking.encode("ascii", "backslashreplace").decode(), error.end
