"""``index.csv``: each image's split and group, and any columns of the user's own."""

import csv
import io
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ordseg.catalog.folder_words import SPLIT_WORDS
from ordseg.catalog.group_column import choose_group_column
from ordseg.catalog.layouts.matching import Matching
from ordseg.catalog.patient_words import identifier
from ordseg.errors import OrdsegError, naming, short_list
from ordseg.files.pairing import Found, Pair, fold_case
from ordseg.files.text import read_text

SKIP = "skip"

_SURPLUS = ","


def read_index(path: Path) -> list[tuple[int, dict[str, str]]]:
    """The line number and the cells, as text, of each row below the header that has a ``stem`` column."""
    if not path.is_file():
        raise OrdsegError(f"{path}: no such file")
    text = read_text(path)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        headers = [[cell.casefold() for cell in row] for _, row in rows]
        if (top := next((at for at, header in enumerate(headers) if "stem" in header), None)) is not None:
            header = headers[top]
            if twice := [name for name in ("stem", "split", "group") if header.count(name) > 1]:
                raise OrdsegError(f"{path}: there are two `{twice[0]}` columns; keep one")
            return [
                (line, dict(zip(header, row, strict=False)) | {_SURPLUS: "".join(row[len(header) :])})
                for (line, row), folded in zip(rows[top + 1 :], headers[top + 1 :], strict=True)
                if any(row) and folded != header
            ]
    raise OrdsegError(f"{path}: it has no `stem` column; its header should be stem,split,group")


def apply_index(matching: Matching, path: Path, select: Mapping[str, object] | None, group_by: str) -> Matching:
    """Give the pairs their split and group, and keep those whose row has the cells of ``select``.

    The index says which images are meant. So those that it skips need no mask, and the masks of others are no fault.
    """
    rows = read_index(path)
    wanted = {column.casefold(): fold_case(str(cell)) for column, cell in (select or {}).items()}
    if missing := [column for column in wanted if not any(column in row for _, row in rows)]:
        raise OrdsegError(f"{path}: `select` names the column {missing[0]!r}, which it does not have")
    columns = {
        column: {row.get(column, "").casefold() for _, row in rows} - {""} for _, some in rows[:1] for column in some
    }
    for column, cells in columns.items():
        if "split" not in columns and cells and cells <= SPLIT_WORDS.keys():
            raise OrdsegError(f"{path}: its column {column!r} holds splits; name it `split`")
    spellings, problems = matching.by_spelling(), []
    listed: dict[str, dict[str, str]] = {}
    for line, row in rows:
        stem, split = row.get("stem", ""), row.get("split", "").casefold()
        pairs = spellings.named(stem)
        if not pairs:
            padded = [name for name in spellings.pairs if name.lstrip("0") == fold_case(stem)]
            hint = f"if a spreadsheet cut the zeros off {padded[0]}, format the column as text" if padded else None
            problem = f"no image and mask are named {stem!r}; {hint or 'mend or remove the row'}"
        elif row.get(_SURPLUS):
            problem = "it has more cells than the header; put quotes around text that holds the separator"
        elif len(pairs) > 1:
            problem = f"{stem!r} fits {pairs[0].name} and {pairs[1].name}; write its folder too"
        elif split not in (*SPLIT_WORDS, SKIP, ""):
            problem = f"unknown split {row['split']!r}; write train, val, test, {SKIP} or nothing"
        elif listed.setdefault(pairs[0].name, row) != row:
            problem = f"{stem!r} is listed twice, differently; keep one row"
        elif pairs[0].split and split in SPLIT_WORDS and SPLIT_WORDS[split] != pairs[0].split:
            problem = f"{stem!r} is marked {split} but lies in a {pairs[0].split} folder; make them agree"
        else:
            continue
        problems.append(f"{path}, line {line}: {problem}")
        listed.update({pair.name: row for pair in pairs})

    def is_used(row: dict[str, str]) -> bool:
        is_selected = all(fold_case(row.get(column, "")) == cell for column, cell in wanted.items())
        return is_selected and row.get("split", "").casefold() != SKIP

    kept, notes = [], []
    for pair in matching.pairs:
        if pair.name not in listed:
            problems.append(f"{pair.image}: {path.name} does not list it; add a row, with the split {SKIP} if unused")
        elif is_used(row := listed[pair.name]):
            kept.append(replace(pair, split=SPLIT_WORDS.get(row.get("split", "").casefold(), pair.split)))
    lone = [case for case in matching.without_mask if case.name not in listed or is_used(listed[case.name])]
    if spare := matching.without_image:
        notes.append(f"{len(spare)} masks have no image and are not used, such as {spare[0]}")
    with naming(path):
        grouped = _with_groups(kept, [listed[pair.name] for pair in kept], list(columns), group_by)
    return Matching(grouped.pairs, lone, [], matching.problems + problems, matching.notes + notes + grouped.notes)


def _with_groups(pairs: list[Pair], rows: list[dict[str, str]], header: list[str], group_by: str) -> Found:
    columns = {name: [identifier(row.get(name, "")) for row in rows] for name in header if name != _SURPLUS}
    column, notes = choose_group_column(columns, group_by)
    if column is None:
        return Found(pairs, notes=notes)
    if empty := [pair.name for pair, cell in zip(pairs, columns[column], strict=True) if not cell]:
        raise OrdsegError(
            f"its column {column!r} is empty for {short_list(empty)}, as after merged cells are exported; "
            "write each image's group in its row"
        )
    spelling = {cell: row[column] for cell, row in zip(columns[column][::-1], rows[::-1], strict=True)}
    grouped = [replace(pair, group=spelling[cell]) for pair, cell in zip(pairs, columns[column], strict=True)]
    return Found(grouped, notes=notes)
