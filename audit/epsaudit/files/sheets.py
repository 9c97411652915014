"""CSV, TSV and xlsx files as rows of cells."""

import csv
import io
import os
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from epsaudit.errors import InputError

FilePath = str | os.PathLike[str]
MOST_BYTES = 200 * 2**20
MOST_CELLS = 20_000_000
_SPACED_NUMBERS = re.compile(r"\s*(?:[-+]?(?:\d[-+.\deE]*+|nan|inf)(?: +|$))*+")


class Row(NamedTuple):
    """The cells of one row, "" where empty, and its line in the file. A blank line has no cells."""

    line: int
    cells: list[Any]

    @property
    def filled(self) -> list[Any]:
        """The cells that hold something."""
        return [cell for cell in self.cells if str(cell).strip()]


@contextmanager
def reading(path: FilePath) -> Iterator[Path]:
    """The path of a file of a readable size. Every error inside comes out as an InputError that names it."""
    try:
        file = Path(path)
        if not file.is_file():
            raise InputError(
                "it is a folder or a pipe, not a file" if file.exists() else "there is no such file"
            )
        _check_size(file.stat().st_size)
        yield file
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save it as UTF-8 ('CSV UTF-8' in Excel)") from None
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {error}") from None


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"it holds {size / 2**20:,.0f} MB, and the limit is {MOST_BYTES // 2**20} MB")


def check_cells(count: int) -> None:
    """Refuse more cells or values than we read."""
    if count > MOST_CELLS:
        raise InputError(f"it has more than {MOST_CELLS:,} values, which is the limit")


def read_text(file: Path) -> str:
    """A text file, with every kind of line end as "\\n"."""
    return file.read_text(encoding="utf-8-sig")


def read_sheets(file: Path) -> list[list[Row]]:
    """The rows of each sheet that holds anything. A text file is one sheet."""
    if file.suffix.lower() in (".xls", ".ods", ".parquet", ".npz", ".pkl", ".gz", ".zip"):
        raise InputError(f"{file.suffix} files are not read; save it as CSV")
    sheets = _workbook(file) if file.suffix.lower() in (".xlsx", ".xlsm") else [_limited(_delimited(file))]
    sheets = [rows for rows in sheets if any(row.filled for row in rows)]
    if not sheets:
        raise InputError("the file is empty")
    return sheets


def only_sheet(file: Path) -> list[Row]:
    """The rows of a file that must have just one sheet."""
    first, *others = read_sheets(file)
    if others:
        raise InputError(f"it has {len(others) + 1} sheets with data; keep one, or save that one as CSV")
    return first


def refuse_totals(rows: list[Row]) -> None:
    """A last row of totals would pass for data."""
    labels = [str(row.filled[0]).strip(" :").casefold() if row.filled else "" for row in rows[-50:]]
    if labels and labels[-1] in ("total", "totals", "grand total", "sum") and labels.count(labels[-1]) == 1:
        raise InputError(f"line {rows[-1].line} looks like a row of totals; delete it")


def _limited(rows: Iterator[Row], used: int = 0) -> list[Row]:
    kept = []
    for row in rows:
        used += len(row.cells) or 1
        check_cells(used)
        kept.append(row)
    return kept


def _delimited(file: Path) -> Iterator[Row]:
    text = read_text(file)
    if text.lstrip().startswith("```"):
        raise InputError("it starts with a Markdown fence (```); delete the fence lines")
    declared = re.match(r"sep=(.)\n", text)
    delimiter = declared[1] if declared else _delimiter(text)
    # A line of spaces is blank, where a quoted empty cell ("") is a missing value.
    lines = (line if line.strip(" \n") else "\n" for line in io.StringIO(text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in islice(reader, bool(declared), None):
            yield Row(reader.line_num, cells)
    except csv.Error as error:
        raise InputError(f"line {reader.line_num} is not valid CSV ({error}); check its quotes") from None


def _delimiter(text: str) -> str:
    """A tab or semicolon that most lines have, or else a comma, which comes last as it may be decimal."""
    lines = [line for line in re.sub(r'"[^"]*"', "x", text[:100_000]).split("\n") if line.strip()][:200]
    having = Counter(mark for line in lines for mark in "\t;," if mark in line)
    if not having and all(_SPACED_NUMBERS.fullmatch(line) for line in lines):
        return " " if any(" " in line.strip() for line in lines) else ","
    common = [mark for mark in "\t;" if having[mark] >= max(0.8 * having[","], 0.5 * len(lines), 1)]
    return common[0] if common else ","


def _workbook(file: Path) -> list[list[Row]]:
    try:
        import openpyxl
    except ImportError:
        raise InputError("reading xlsx needs openpyxl: pip install 'epsaudit[xlsx]'") from None
    sheets: list[list[Row]] = []
    try:
        with zipfile.ZipFile(file) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()))
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            for sheet in book.worksheets:
                if sheet.sheet_state == "visible":
                    # Some writers state a wrong size, which would cut rows off.
                    sheet.reset_dimensions()
                    rows = enumerate(sheet.iter_rows(values_only=True), 1)
                    cells = (Row(line, ["" if cell is None else cell for cell in row]) for line, row in rows)
                    sheets.append(
                        _limited(cells, sum(len(row.cells) or 1 for done in sheets for row in done))
                    )
    except InputError:
        raise
    except Exception as error:
        # openpyxl has no error class of its own for a damaged workbook.
        raise InputError(f"this is not a readable xlsx workbook ({type(error).__name__})") from None
    return sheets
