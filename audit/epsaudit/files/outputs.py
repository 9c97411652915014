"""Recorded outputs of a mechanism, one for each run.

A lost or invented output changes the counts, so where a file can be read in two ways it is refused.
"""

import json
import re
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from epsaudit.errors import InputError
from epsaudit.files.cells import cell_value, decimal_mark, plain_name
from epsaudit.files.sheets import FilePath, Row, check_cells, only_sheet, read_text, reading, refuse_totals

_FORMATTED_NUMBER = re.compile(r"[-+−($€£]*+\d[\d.,'\s]*+[-)%$€£]*+")
_ZERO_PADDED = re.compile(r"0\d+")
_FAILURE = re.compile(
    r"\w(Error|Exception)\b|(?i:^(error|fail(ed|ure)?|crash(ed)?|time[d ]*out|n/?a|null|none)\b(?! \w))"
    r"|^#([A-Z/0]+[!?]|N/A)$"  # A spreadsheet's own errors.
)
_BLANK = "is blank: delete it, or write a word such as null there if that run gave no output"


class _Recording(NamedTuple):
    outputs: list[Any]
    # The header's plain names, if there is one and it has several.
    names: list[str] | None = None


def read_outputs(path: FilePath) -> list[Any]:
    """One output for each row of a CSV, TSV, xlsx or .npy file, each JSON line, or each item of a JSON list.

    In a table, one column gives plain values and several give lists. A header is optional. An empty
    cell is None, and text among numbers stays as an output of its own, such as a failure.
    """
    return _read(path).outputs


def read_output_pair(first: FilePath, second: FilePath) -> tuple[list[Any], list[Any]]:
    """Both sides' outputs, with columns or keys matched: another order would tell the sides apart."""
    one, other = _read(first), _read(second)
    if one.names is None or other.names is None or one.names == other.names:
        return one.outputs, _with_keys_as_in(one.outputs, other.outputs)
    if sorted(one.names) != sorted(other.names) or len(set(one.names)) < len(one.names):
        raise InputError(f"{first} and {second} have different columns: {one.names} and {other.names}")
    places = {name: at for at, name in enumerate(other.names)}
    order = [places[name] for name in one.names]
    return one.outputs, [[cells[at] for at in order] for cells in other.outputs]


def _with_keys_as_in(model: list[Any], outputs: list[Any]) -> list[Any]:
    """An order of keys that never changes within a file is its writer's. One that does may be a leak."""
    orders = [{tuple(output) for output in side if isinstance(output, dict)} for side in (model, outputs)]
    match list(map(list, orders)):
        case [[wanted], [found]] if wanted != found and set(wanted) == set(found):
            return [{key: out[key] for key in wanted} if isinstance(out, dict) else out for out in outputs]
    return outputs


def _read(path: FilePath) -> _Recording:
    with reading(path) as file:
        reader = {".npy": _array, ".jsonl": _json, ".ndjson": _json, ".json": _json}.get(
            file.suffix.lower(), _table
        )
        recording = reader(file)
        if not recording.outputs:
            raise InputError("it holds no outputs")
        return recording


def _array(file: Path) -> _Recording:
    try:
        # Mapping the file checks the shape in its header against its real length, and never unpickles.
        array = np.lib.format.open_memmap(file, mode="r")
    except (ValueError, SyntaxError, OverflowError) as error:
        raise InputError(
            f"this is not a .npy array of plain values; use JSON Lines for objects ({error})"
        ) from None
    if array.ndim == 0:
        raise InputError("the array needs one row for each run")
    check_cells(max(len(array), array.size))
    values = np.array(array)
    # NumPy's own floats keep their precision, which the search for low bits needs.
    narrow = values.dtype.kind == "f" and values.itemsize != 8
    return _Recording(list(values) if narrow or values.ndim > 1 else values.tolist())


def _json(file: Path) -> _Recording:
    text = read_text(file).rstrip()
    check_cells(text.count("\n") + text.count(","))
    if file.suffix.lower() == ".json":
        outputs = _parsed(text, 1)
        if not isinstance(outputs, list):
            raise InputError("a .json file must hold one list of outputs; name it .jsonl if each line is one")
        return _Recording(outputs)
    lines = [Row(line, [part] if part.strip() else []) for line, part in enumerate(text.split("\n"), 1)]
    return _Recording([_parsed(row.cells[0], row.line) for row in _without_blanks(lines)])


def _parsed(text: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"line {line + error.lineno - 1} is not valid JSON ({error.msg}); a .jsonl file holds one output "
            "on each line and nothing else, and a .json file holds one list"
        ) from None
    except (ValueError, RecursionError):
        raise InputError(f"line {line} is nested too deeply, or holds a number that is too long") from None


def _without_blanks(rows: list[Row]) -> list[Row]:
    """Blank lines may end a file or follow every line. Any other may be a run that printed nothing."""
    while rows and not rows[-1].cells:
        rows.pop()
    if not any(row.cells for row in rows[1::2]) and len(rows) > 3:
        rows = rows[::2]
    for row in rows:
        if not row.cells:
            raise InputError(f"line {row.line} {_BLANK}")
    return rows


def _table(file: Path) -> _Recording:
    rows = _without_blanks(only_sheet(file))
    refuse_totals(rows)
    rows = _without_padding(rows)
    decimal = decimal_mark(rows)
    indexed = _is_index(rows)
    has_header = indexed or _starts_with_header(rows, decimal)
    if indexed:
        rows = [Row(row.line, row.cells[1:]) for row in rows]
    body, width = rows[has_header:], len(rows[0].cells) if has_header else max(len(row.cells) for row in rows)
    _refuse_notes(body, decimal)
    _refuse_misshapen(body, width, has_header)
    outputs = [[_output(cell, row.line, decimal) for cell in row.cells] for row in body]
    if width == 1:
        return _Recording([cells[0] for cells in outputs])
    if not has_header:
        return _Recording(outputs)
    check_cells(width * len(outputs))
    return _Recording(
        [cells + [None] * (width - len(cells)) for cells in outputs], list(map(plain_name, rows[0].cells))
    )


def _without_padding(rows: list[Row]) -> list[Row]:
    """Spreadsheets pad rows with separators, and may add whole rows of them."""
    used = max(at for row in rows for at, cell in enumerate(row.cells) if str(cell).strip()) + 1
    last = next(at for at in reversed(range(len(rows))) if rows[at].filled)
    if len(rows[-1].cells) > 1 and last < len(rows) - 1 and all(row.filled for row in rows[:last]):
        raise InputError(f"line {rows[last + 1].line} {_BLANK}")
    return [Row(row.line, row.cells[:used]) for row in rows]


def _is_index(rows: list[Row]) -> bool:
    """Whether the first column is the unnamed row numbers that pandas and R write."""
    if len(rows) < 2 or len(rows[0].cells) < 2 or rows[0].cells[0] != "" or not rows[0].filled:
        return False
    return any(all(str(row.cells[0]) == str(n) for n, row in enumerate(rows[1:], start)) for start in (0, 1))


def _starts_with_header(rows: list[Row], decimal: str | None) -> bool:
    """A header is a first row of names that never comes again."""
    first, rest = rows[0], rows[1:]
    if all(str(cell) == str(at) for at, cell in enumerate(first.cells)):
        # pandas names columns 0, 1, …, which only stands out where no output is written as a whole number.
        return bool(rest) and not any(
            isinstance(cell_value(c, decimal), int) for row in rest for c in row.cells
        )
    if not _is_text(first, decimal) or any(row.cells == first.cells for row in rest):
        return False
    if len(first.cells) == 1 and _FAILURE.search(first.cells[0]):
        raise InputError(
            "line 1 may be a header or a failed run; start the file with a header such as 'output'"
        )
    return True


def _is_text(row: Row, decimal: str | None) -> bool:
    return all(
        isinstance(cell_value(cell, decimal), str) and not _ZERO_PADDED.fullmatch(cell) for cell in row.cells
    )


def _refuse_misshapen(body: list[Row], width: int, has_header: bool) -> None:
    for row in body:
        padded = len(row.cells) == width == 2 and _ZERO_PADDED.fullmatch(str(row.cells[1]))
        if len(row.cells) > width or (padded and not has_header and str(row.cells[0]).lstrip("-").isdigit()):
            raise InputError(
                f"line {row.line} has more cells than the header, or a number with a decimal comma; "
                "write numbers with a point, and put nothing above the header"
            )


def _refuse_notes(body: list[Row], decimal: str | None) -> None:
    """Text above the numbers, with none among them, is a title or units unless it tells of a failure."""

    def is_wordy(row: Row) -> bool:
        return bool(row.filled) and _is_text(Row(row.line, row.filled), decimal)

    above = list(takewhile(lambda row: is_wordy(row) or not row.filled, body))
    notes = [row for row in above if row.filled and not _FAILURE.search(row.filled[0])]
    if notes and len(above) < len(body) and not any(map(is_wordy, body[len(above) :])):
        raise InputError(f"line {notes[0].line} looks like a header or a note; keep one header, on line 1")


def _output(cell: Any, line: int, decimal: str | None) -> Any:
    if isinstance(cell, str) and _ZERO_PADDED.fullmatch(cell):
        return cell
    value = cell_value(cell, decimal)
    if isinstance(value, str) and _FORMATTED_NUMBER.fullmatch(value):
        raise InputError(
            f"line {line}: {value[:40]!r} may be a number, but it is not clear which; "
            "write it plainly, as in -1234.5, or use JSON Lines if it is text"
        )
    # 3 or 3.0 is up to the program that saved the file, and must not tell the two sides apart.
    return float(value) if type(value) is int and abs(value) <= 2**53 else value
