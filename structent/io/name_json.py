"""Vertex names as JSON values. A type that JSON lacks is written as `{tag: value}`."""

import datetime
import decimal
import fractions
import json
import uuid
import zoneinfo
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from structent.core.extras import import_optional

_JSON_TYPES = (str, int, bool, type(None))
_NUMPY_KINDS = "biufUS"
_NUMPY_TIME_KINDS = "Mm"


def encode_names(names: Iterable[Hashable]) -> list[Any]:
    """Return `names` as JSON values."""
    return [name if type(name) in _JSON_TYPES else _encode_tagged(name) for name in names]


def decode_names(items: list[Any]) -> list[Hashable]:
    """Invert `encode_names`."""
    return [_decode_tagged(item) if isinstance(item, dict) else item for item in items]


def _import_pandas() -> Any:
    return import_optional("pandas", "tables", "loading a tree with pandas values as vertices")


def _encode_timestamp(name: Any) -> list[Any]:
    """Return the ISO 8601 time, the resolution, and the IANA time zone if there is one."""
    return [name.isoformat(), name.unit, getattr(name.tzinfo, "key", None)]


def _decode_timestamp(value: list[Any]) -> Hashable:
    text, unit, zone = value
    timestamp = _import_pandas().Timestamp(text).as_unit(unit)
    return timestamp if zone is None else timestamp.tz_convert(zoneinfo.ZoneInfo(zone))


class _Codec(NamedTuple):
    """The conversions of one type of name. `type_name` is its top-level package and class."""

    type_name: str
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Hashable]


_CODECS = {
    "tuple": _Codec("builtins.tuple", encode_names, lambda items: tuple(decode_names(items))),
    "frozenset": _Codec(
        "builtins.frozenset",
        lambda name: sorted(encode_names(name), key=json.dumps),
        lambda items: frozenset(decode_names(items)),
    ),
    "float": _Codec("builtins.float", float.hex, float.fromhex),
    "bytes": _Codec("builtins.bytes", bytes.hex, bytes.fromhex),
    "date": _Codec("datetime.date", datetime.date.isoformat, datetime.date.fromisoformat),
    "time": _Codec("datetime.time", datetime.time.isoformat, datetime.time.fromisoformat),
    "datetime": _Codec(
        "datetime.datetime", datetime.datetime.isoformat, datetime.datetime.fromisoformat
    ),
    "timedelta": _Codec(
        "datetime.timedelta",
        lambda name: [name.days, name.seconds, name.microseconds],
        lambda parts: datetime.timedelta(*parts),
    ),
    "decimal": _Codec("decimal.Decimal", str, decimal.Decimal),
    "fraction": _Codec(
        "fractions.Fraction",
        fractions.Fraction.as_integer_ratio,
        lambda ratio: fractions.Fraction(ratio[0], ratio[1]),
    ),
    "uuid": _Codec("uuid.UUID", str, uuid.UUID),
    "Timestamp": _Codec("pandas.Timestamp", _encode_timestamp, _decode_timestamp),
    "Timedelta": _Codec(
        "pandas.Timedelta",
        lambda name: encode_names([name.to_timedelta64()]),
        lambda items: _import_pandas().Timedelta(*decode_names(items)),
    ),
    "Period": _Codec(
        "pandas.Period",
        lambda name: [name.ordinal, name.freqstr],
        lambda parts: _import_pandas().Period(ordinal=parts[0], freq=parts[1]),
    ),
    "Interval": _Codec(
        "pandas.Interval",
        lambda name: encode_names([name.left, name.right, name.closed]),
        lambda items: _import_pandas().Interval(*decode_names(items)),
    ),
}
_TAG_BY_TYPE_NAME = {codec.type_name: tag for tag, codec in _CODECS.items()}


def _encode_tagged(name: Hashable) -> dict[str, Any]:
    if isinstance(name, np.generic) and name.dtype.kind in _NUMPY_KINDS + _NUMPY_TIME_KINDS:
        value = name.astype(np.int64) if name.dtype.kind in _NUMPY_TIME_KINDS else name
        return {"numpy": [name.dtype.str, *encode_names([value.item()])]}
    name_type = type(name)
    tag = _TAG_BY_TYPE_NAME.get(f"{name_type.__module__.partition('.')[0]}.{name_type.__name__}")
    if tag is None:
        raise TypeError(
            f"cannot save vertex {name!r}: its type, {name_type.__name__}, is none of str, int, "
            f"bool, {', '.join(_CODECS)} or a NumPy scalar"
        )
    return {tag: _CODECS[tag].encode(name)}


def _decode_tagged(item: dict[str, Any]) -> Hashable:
    ((tag, value),) = item.items()
    if tag != "numpy":
        return _CODECS[tag].decode(value)
    dtype, (scalar,) = np.dtype(value[0]), decode_names(value[1:])
    if dtype.kind in _NUMPY_TIME_KINDS:
        return np.int64(value[1]).view(dtype)
    # np.bytes_(n) would allocate n bytes.
    if dtype.kind not in _NUMPY_KINDS or (dtype.kind == "S" and isinstance(scalar, int)):
        raise ValueError(f"a vertex name cannot have dtype {dtype}")
    return dtype.type(scalar)
