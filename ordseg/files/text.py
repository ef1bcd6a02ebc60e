"""Text files as spreadsheets and Windows editors save them."""

from pathlib import Path

from charset_normalizer import from_path

from ordseg.errors import OrdsegError


def read_text(path: Path) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file."""
    text = from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None:
        raise OrdsegError(f"{path}: not a text file; save it as UTF-8")
    return str(text)
