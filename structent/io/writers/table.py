"""Named columns as a pandas table or as CSV."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structent.core.atomic_write import write_text
from structent.core.extras import import_optional

# A NumPy column holds numbers that structent computed. Any other column holds the user's values.
type Columns = Mapping[str, Sequence[Any] | NDArray[Any]]

# The start of a spreadsheet formula. Text that starts with the escape character, an apostrophe,
# is escaped too, so that the escaping can be inverted.
_FORMULA_PREFIX = re.compile(r"\s*[=+\-@]|['\t\r]")
_NEGATIVE_INTEGER = re.compile(r"-[1-9]\d*")


def build_dataframe(columns: Columns, purpose: str) -> Any:
    """Return `columns` as a pandas table. `purpose` is named in the error if pandas is missing."""
    pandas = import_optional("pandas", "tables", purpose)
    return pandas.DataFrame(
        {
            name: pandas.Series(values, dtype=_choose_dtype(values))
            for name, values in columns.items()
        }
    )


def _choose_dtype(values: Sequence[Any] | NDArray[Any]) -> type | None:
    """Return `object` for mixed types, since pandas would convert 1 and 2.5 to floats."""
    if isinstance(values, np.ndarray):
        return None
    return object if len(set(map(type, values)) - {type(None)}) > 1 else None


def format_csv(columns: Columns) -> str:
    """Return `columns` as CSV, with an apostrophe before any text that starts like a formula."""
    buffer = io.StringIO()
    csv.writer(buffer).writerow(map(escape_formula, columns))
    cells = (
        values.tolist() if isinstance(values, np.ndarray) else map(_format_cell, values)
        for values in columns.values()
    )
    csv.writer(buffer, quoting=csv.QUOTE_STRINGS).writerows(zip(*cells, strict=True))
    return buffer.getvalue()


def write_csv(path: str | PathLike[str], columns: Columns) -> None:
    """Write `columns` to `path` as CSV, with the byte order mark that Excel needs for UTF-8."""
    write_text(path, "\ufeff" + format_csv(columns))


def _format_cell(value: object) -> str | float | None:
    return value if value is None or isinstance(value, float) else escape_formula(str(value))


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it."""
    is_formula = _FORMULA_PREFIX.match(text) and not _NEGATIVE_INTEGER.fullmatch(text)
    return "'" + text if is_formula else text


def unescape_formula(text: str) -> str:
    """Invert `escape_formula`."""
    return text[1:] if escape_formula(text[1:]) == text else text
