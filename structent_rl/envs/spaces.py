"""Conversion of Gymnasium spaces to and from plain data, for checkpoints."""

from typing import Any

from gymnasium import spaces


def encode_space(space: spaces.Space[Any]) -> dict[str, Any]:
    """Describe `space` with JSON values and arrays. Raises `ValueError` if it has no fixed size."""
    match space:
        case spaces.Box():
            return {"type": "Box", "low": space.low, "high": space.high}
        case spaces.Discrete():
            return {"type": "Discrete", "n": space.n, "start": space.start}
        case spaces.MultiDiscrete():
            return {"type": "MultiDiscrete", "nvec": space.nvec, "start": space.start}
        case spaces.MultiBinary():
            return {"type": "MultiBinary", "n": space.n}
        case spaces.Text():
            lengths = {"min_length": space.min_length, "max_length": space.max_length}
            return {"type": "Text", **lengths, "charset": "".join(space.character_list)}
        case spaces.Tuple():
            return {"type": "Tuple", "spaces": [encode_space(child) for child in space.spaces]}
        case spaces.OneOf():
            return {"type": "OneOf", "spaces": [encode_space(child) for child in space.spaces]}
        case spaces.Dict():
            children = {key: encode_space(child) for key, child in space.spaces.items()}
            return {"type": "Dict", "spaces": children}
    raise ValueError(f"observations must have a fixed size, and {space} does not")


def decode_space(data: dict[str, Any]) -> spaces.Space[Any]:
    """Rebuild the space that `encode_space` described as `data`."""
    match data:
        case {"type": "Box", "low": low, "high": high}:
            return spaces.Box(low, high, low.shape, low.dtype)
        case {"type": "Discrete", "n": count, "start": start}:
            return spaces.Discrete(count, start=start, dtype=count.dtype)
        case {"type": "MultiDiscrete", "nvec": counts, "start": start}:
            return spaces.MultiDiscrete(counts, counts.dtype, start=start)
        case {"type": "MultiBinary", "n": shape}:
            return spaces.MultiBinary(shape)
        case {"type": "Text", "min_length": low, "max_length": high, "charset": charset}:
            return spaces.Text(high, min_length=low, charset=charset)
        case {"type": "Tuple", "spaces": children}:
            return spaces.Tuple(map(decode_space, children))
        case {"type": "OneOf", "spaces": children}:
            return spaces.OneOf(map(decode_space, children))
        case {"type": "Dict", "spaces": children}:  # as pairs, which keeps the order of the keys
            return spaces.Dict([(key, decode_space(child)) for key, child in children.items()])
    raise ValueError(f"unknown space type {data['type']!r}")
