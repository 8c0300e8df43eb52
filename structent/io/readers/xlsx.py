"""Conversion of an Excel worksheet to CSV text, through openpyxl."""

import csv
import io
import re
import warnings
import zipfile
from typing import Any

from structent.core.errors import Argument, ArgumentError
from structent.core.extras import import_optional


def convert_sheet_to_csv(data: bytes, sheet: str | None) -> str:
    """Return the worksheet named `sheet` as CSV, or the only one with a table if that is None.

    A formula yields its last computed value.
    """
    openpyxl = import_optional("openpyxl", "formats", "reading an Excel workbook")
    # A stored cell takes several bytes, so only huge gaps between cells can exceed this count.
    archive = zipfile.ZipFile(io.BytesIO(data))
    max_cell_count = sum(member.file_size for member in archive.infolist()) + 2_000_000
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and other unused features
            workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            texts = {
                worksheet.title: _format_worksheet(worksheet, max_cell_count)
                for worksheet in workbook.worksheets
                if worksheet.title == sheet or sheet is None
            }
    except (LookupError, OSError, SyntaxError, TypeError, AttributeError) as error:
        raise ValueError(f"the workbook is damaged: {error}") from None
    if sheet is not None and sheet not in texts:
        raise ArgumentError(t"{Argument('sheet', sheet)}, but the sheets are {workbook.sheetnames}")
    titles = [title for title, text in texts.items() if _has_two_columns(text)]
    if len(titles) > 1:
        raise ArgumentError(t"the sheets {titles} hold tables: choose one with {Argument('sheet')}")
    return texts[titles[0]] if titles else max(texts.values(), key=len, default="")


def _has_two_columns(text: str) -> bool:
    unquoted_text = re.sub(r'"[^"]*+"', "x", text)
    return re.search(r"[^,\n],++[^,\n]", unquoted_text) is not None


def _format_worksheet(worksheet: Any, max_cell_count: int) -> str:
    worksheet.reset_dimensions()  # some programs declare a wrong range, which would drop cells
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    cell_count = 0
    for row in worksheet.iter_rows(values_only=True):
        cell_count += len(row) + 1
        if cell_count > max_cell_count:
            raise ValueError(f"the sheet {worksheet.title!r} consists mostly of empty cells")
        writer.writerow(map(_format_cell, row))
    return output.getvalue().replace("\r", "\n")


def _format_cell(value: Any) -> Any:
    """Write an integral number, which Excel stores as a float, and a boolean as an integer."""
    is_integral = isinstance(value, float) and value.is_integer() and abs(value) < 1e16
    return int(value) if is_integral or isinstance(value, bool) else value
