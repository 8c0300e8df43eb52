"""The on-disk cache of compiled kernels.

Numba's own cache would serve stale code after a change to a helper or constant in another file. It
also numbers its files through an index, so two processes that compile at once, for different types
or processors, can each load the other's code. And it raises if a file is damaged or unwritable.
"""

import functools
import hashlib
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching

_SOURCE_ROOT = Path(__file__).parents[2]
_PROJECT_IMPORT = re.compile(rb"^(?:from|import) (structent[\w.]*)", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """The compiled forms of `function`, keyed by its source file and all that this imports."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source_hash = _hash_sources(Path(function.__code__.co_filename))
        self._cache_file = _CacheFiles(self._cache_path, self._impl.filename_base, source_hash)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load `signature` without `context.refresh()`, which imports all of Numba's library."""
        return super().load_overload(signature, _ContextWithoutRefresh(context))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Save the `compiled` form of `signature`, unless the cache directory is unwritable."""
        with suppress(OSError):
            super().save_overload(signature, compiled)


class _CacheFiles(caching.IndexDataCacheFile):  # type: ignore[misc]
    """One checksummed file for each key, named by the key's hash, so that no index is needed."""

    def save(self, key: Any, data: Any) -> None:
        payload = self._dump(data)
        with self._open_for_write(self._get_path(key)) as file:
            file.write(hashlib.sha256(payload).digest() + payload)

    def load(self, key: Any) -> Any:
        """Return the data saved under `key`, or None if its file is unreadable or damaged."""
        try:
            content = Path(self._get_path(key)).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        return pickle.loads(payload) if hashlib.sha256(payload).digest() == checksum else None

    def _get_path(self, key: Any) -> str:
        signature, *target = key
        text = repr([*map(str, signature), target, self._source_stamp, numba.__version__])
        number = int.from_bytes(hashlib.sha256(text.encode()).digest()[:8])
        return self._data_path(self._data_name(number))


class _ContextWithoutRefresh:
    """A proxy for a Numba `context` whose `refresh` does nothing."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def refresh(self) -> None:
        """Do nothing. Numba dictates the name."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


@functools.cache
def _hash_sources(path: Path) -> str:
    """Hash the source file at `path` and the project's files that it imports, transitively."""
    hashes: dict[Path, bytes] = {}
    pending = [path]
    while pending:
        if (current := pending.pop()) not in hashes:
            hashes[current], imported = _scan_source(current)
            pending += imported
    return hashlib.sha256(b"".join(sorted(hashes.values()))).hexdigest()


@functools.cache
def _scan_source(path: Path) -> tuple[bytes, list[Path]]:
    """Return the hash of the file at `path`, and the project's files that it imports.

    An import from a package counts as an import of each of the package's modules.
    """
    source = path.read_bytes()
    imported: list[Path] = []
    for module in _PROJECT_IMPORT.findall(source):
        stem = _SOURCE_ROOT.joinpath(*module.decode().split("."))
        module_path = stem.with_suffix(".py")
        imported += [module_path] if module_path.is_file() else stem.glob("*.py")
    return hashlib.sha256(source).digest(), imported
