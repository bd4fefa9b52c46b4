"""The user's mistakes, as opposed to ours."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Bad input or settings. Commands print the message as one line and exit with status 2."""


class FileError(UserError):
    """One whose message starts with the name of the file at fault."""


@contextmanager
def naming_file(name: object) -> Iterator[None]:
    """Report whatever goes wrong in the block as a fault of the file called `name`.

    A damaged file makes uproot, h5py and pyarrow raise errors of almost any type.
    """
    try:
        yield
    except FileError:
        raise
    except UserError as error:
        raise FileError(f"{name}: {error}") from error
    except Exception as error:
        raise FileError(f"{name}: cannot be read ({type(error).__name__}: {error})") from error


@contextmanager
def collecting_failures(failures: list[str]) -> Iterator[None]:
    """Note a bad file and go on, so that it does not hold up the others. `raise_for` ends the run."""
    try:
        yield
    except FileError as error:
        failures.append(str(error))


def raise_for(failures: list[str]) -> None:
    if failures := list(dict.fromkeys(failures)):
        more = f" (and {len(failures) - 3:,} more)" if len(failures) > 3 else ""
        raise UserError(" | ".join(failures[:3]) + more)
