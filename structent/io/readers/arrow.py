"""Loading of Parquet and Arrow IPC (Feather) files as Arrow tables."""

from typing import Any

import pyarrow as pa

from structent.graph.edge_list import check_size


def load_arrow_table(data: bytes, format: str, max_bytes: int) -> Any:
    """Load `data` in the `format` "parquet" or "arrow". Parquet may expand to `max_bytes`."""
    try:
        if format == "arrow":
            table = pa.ipc.open_file(pa.BufferReader(data)).read_all()
        else:
            from pyarrow import parquet

            file = parquet.ParquetFile(pa.BufferReader(data))
            check_size(0, file.metadata.num_rows)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            # Run-length encoding can store a cell in less than a bit, but it loads as 8 bytes.
            cell_bytes = 8 * file.metadata.num_rows * file.metadata.num_columns
            if max(sum(group.total_byte_size for group in groups), cell_bytes) > max_bytes:
                raise ValueError(f"the table is larger than the limit of {max_bytes:,} bytes")
            table = file.read(use_threads=False)
        table.validate(full=True)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"the {format.title()} data is damaged: {error}") from None
    return table
