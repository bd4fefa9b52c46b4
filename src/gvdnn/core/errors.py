"""The errors that a user can mend. They are printed as one line, while a bug in gvdnn keeps its traceback."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

SHOWN_FAILURES = 3
EXHAUSTED = (errno.ENOMEM, errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE)  # the next file would fail too


class UserError(Exception):
    """Bad input or settings. Commands print the message as one line and exit with status 2."""


class FileError(UserError):
    """A file is at fault, and the message starts with its name."""


class MachineError(UserError):
    """The machine is at fault and no file is, so the job stops at once."""


@contextmanager
def naming_file(name: object) -> Iterator[None]:
    """Report whatever goes wrong in the block as a fault of the file called `name`.

    A damaged file makes uproot, h5py and pyarrow raise errors of almost any type.
    """
    try:
        yield
    except (FileError, MachineError):
        raise
    except UserError as error:
        raise FileError(f"{name}: {error}") from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno in EXHAUSTED:
            raise MachineError(f"{error.strerror}, while working on {name}") from error
        raise FileError(f"{name}: cannot be read ({type(error).__name__}: {error})") from error


@contextmanager
def as_faults_of_files() -> Iterator[None]:
    """Let the block's errors fail one file and not the job. Their messages must name that file already."""
    try:
        yield
    except (FileError, MachineError):
        raise
    except UserError as error:
        raise FileError(error) from error


@contextmanager
def collecting_failures(failures: list[str]) -> Iterator[None]:
    """Note a bad file and go on, so that it does not hold up the others. `raise_for` ends the job."""
    try:
        yield
    except FileError as error:
        failures.append(str(error))


def raise_for(failures: list[str]) -> None:
    """Raise one error for the failures that were collected, if there are any."""
    if not (failures := list(dict.fromkeys(failures))):
        return
    message = " | ".join(failures[:SHOWN_FAILURES])
    if len(failures) > SHOWN_FAILURES:
        message += f" (and {len(failures) - SHOWN_FAILURES:,} more)"
    raise UserError(message)
