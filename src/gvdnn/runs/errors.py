"""The user's mistakes, as opposed to ours."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Bad input or settings. Commands print the message as one line and exit with status 2."""


@contextmanager
def blame(name: object) -> Iterator[None]:
    """Report whatever goes wrong in the block as a fault of the file called `name`.

    A damaged file makes uproot, h5py and pyarrow raise errors of almost any type.
    """
    try:
        yield
    except UserError as error:
        raise UserError(f"{name}: {error}") from error
    except MemoryError:
        raise
    except Exception as error:
        raise UserError(f"{name}: cannot be read ({type(error).__name__}: {error})") from error
