"""The `structent` command."""

import contextlib
import os
import shlex
import sys
from collections.abc import Sequence

from structent import ConvergenceError
from structent.cli.commands import COMMANDS
from structent.cli.parser import build_parser
from structent.core.errors import Argument, ArgumentError

# The exit statuses of a shell after SIGINT and SIGPIPE.
_INTERRUPTED, _BROKEN_PIPE = 130, 141
# The options that are not named after their Python argument, by its name and value.
_SPECIAL_OPTIONS = {("directed", False): "--undirected", ("weight", None): "--unweighted"}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command with `arguments`, or `sys.argv`, and return its exit status.

    The status is 0, 1 after an error, or 130 after Ctrl-C. A usage error exits with 2.
    """
    options = build_parser().parse_args(arguments)
    try:
        COMMANDS[options.command](options)
    except BrokenPipeError:
        return _BROKEN_PIPE
    except KeyboardInterrupt:
        return _INTERRUPTED
    except OSError as error:
        return _report_error(f"{error.filename}: {error.strerror}" if error.filename else error)
    except MemoryError:
        return _report_error("there is not enough memory for this graph")
    except ArgumentError as error:
        return _report_error(error.format_message(format_option))
    except (ValueError, ModuleNotFoundError, ConvergenceError) as error:
        return _report_error(error)
    finally:
        _discard_unwritable_output()
    return 0


def format_option(argument: Argument) -> str:
    """Return the command-line syntax of a Python `argument`."""
    name, value = argument.name.replace("_", "-"), argument.value
    for (special_name, special_value), option in _SPECIAL_OPTIONS.items():
        if name == special_name and value is special_value:
            return option
    option = f"-{name}" if name.startswith("K") else f"--{name}"
    if value is ... or value is True:
        return option
    if value is False:
        return f"--no-{name}"
    return f"{option} {shlex.quote(str(value).replace('\t', r'\t'))}"


def _report_error(message: object) -> int:
    """Print `message` to standard error, if that is writable, and return the exit status."""
    if sys.stderr is not None:
        with contextlib.suppress(OSError):
            print(f"structent: {message}", file=sys.stderr)
    return 1


def _discard_unwritable_output() -> None:
    """Redirect a failed stream to the null device, or Python's flush at exit would fail again."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
