"""The kernel that prepares white-space-delimited text for Arrow's CSV parser."""

import numpy as np
from numpy.typing import NDArray

from structent.core.jit import kernel

_TAB, _NEWLINE, _SPACE, _QUOTE = b'\t\n "'


@kernel
def collapse_whitespace(text: NDArray[np.uint8], output: NDArray[np.uint8]) -> int:
    """Copy `text` to `output` with one space between cells, and return the length of the copy.

    White space at either end of a line is dropped, and that within a quoted cell is kept.
    """
    length = 0
    needs_delimiter = is_quoted_cell = is_within_quotes = False
    is_line_start = True
    for index in range(len(text)):
        byte = text[index]
        if is_within_quotes:
            is_within_quotes = byte != _QUOTE
        elif byte in (_SPACE, _TAB):
            needs_delimiter = not is_line_start
            continue
        elif byte == _NEWLINE:
            needs_delimiter, is_line_start = False, True
        else:
            if needs_delimiter or is_line_start:
                is_quoted_cell = byte == _QUOTE
                output[length] = _SPACE
                length += int(needs_delimiter)
            is_within_quotes = is_quoted_cell and byte == _QUOTE
            needs_delimiter = is_line_start = False
        output[length] = byte
        length += 1
    return length
