"""Errors that carry argument names."""

import pickle

import pytest

from structent.core.errors import Argument, ArgumentError
from structent.core.validation import check_integer


def test_a_template_keeps_its_arguments_as_data_through_pickling():
    name = "directed=True"  # user text that only looks like an argument
    advice = t"pass {Argument('header', False)}"
    error = pickle.loads(pickle.dumps(ArgumentError(t"row {1200:,} has {name!r}: {advice}")))
    assert str(error) == "row 1,200 has 'directed=True': pass header=False"
    formatted = error.format_message(lambda argument: f"--no-{argument.name}")
    assert formatted == "row 1,200 has 'directed=True': pass --no-header"


def test_validation_names_the_argument():
    with pytest.raises(ArgumentError, match=r"^seed must be at least 0, not -1$") as raised:
        check_integer("seed", -1, 0)
    assert raised.value.parts[0] == Argument("seed")
