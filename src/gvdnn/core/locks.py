"""A lock that a live job holds against all others, and that a dead job leaves free, on any disk and from any node.

It has two halves. The system's lock (flock) ends with its process, but some network disks lack it or confine it to
one node. A lease is a file that its holder touches every few seconds, and works on every disk.
"""

import _thread
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, LeaseCompromise, SoftFileLease, Timeout

from gvdnn.core.console import say
from gvdnn.core.errors import UserError

LEASE_SECONDS = 60.0  # a lease from another node counts as dead after so long without a touch
TOUCHES_PER_LEASE = 30
TAKEN_OVER = "another job took over the folder while this one was suspended"


class LockedError(UserError):
    """Another job that is still alive holds the lock."""


@contextmanager
def locked(path: Path, wait: bool) -> Iterator[None]:
    """Hold the lock file `path`. If a live job has it, wait for that job or raise `LockedError`.

    The lock's files have names that start with that of `path`, and are removed at the end.
    """
    with _system_lock(path, wait), _lease(path.with_name(f"{path.name}.lease"), wait):
        yield


@contextmanager
def _system_lock(path: Path, wait: bool) -> Iterator[None]:
    lock = FileLock(path, fallback_to_soft=False)
    with suppress(OSError):  # where the disk has no flock, the lease alone decides
        try:
            lock.acquire(timeout=0)
        except Timeout:
            _refuse_or_announce_wait(path, wait)
            lock.acquire()
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes no open file
            path.unlink()
        lock.release()


@contextmanager
def _lease(path: Path, wait: bool) -> Iterator[None]:
    lease = SoftFileLease(
        path,
        lease_duration=LEASE_SECONDS,
        heartbeat_interval=LEASE_SECONDS / TOUCHES_PER_LEASE,
        on_compromise=_interrupt_if_taken_over,
    )
    _acquire(lease, path, wait)
    try:
        yield
    except KeyboardInterrupt:
        if lease.compromise and lease.compromise.reason == "owner-changed":
            raise LockedError(f"{path.parent}: {TAKEN_OVER}") from None
        raise
    finally:
        lease.release()


def _acquire(lease: SoftFileLease, path: Path, wait: bool) -> None:
    """Take the lease. A touch shows that its holder is alive; filelock takes it over if none comes."""
    if _acquired(lease, 0):
        return
    say(f"{path.parent} is locked. It is taken over if its job shows no sign of life for {LEASE_SECONDS:.0f} s.")
    first_touch, since, is_alive = _last_touch(path), time.monotonic(), False
    while not _acquired(lease, LEASE_SECONDS / TOUCHES_PER_LEASE):
        if (touch := _last_touch(path)) != first_touch:
            if touch and not is_alive:
                _refuse_or_announce_wait(path, wait)
                is_alive = True
            first_touch, since = touch, time.monotonic()
        elif time.monotonic() - since > 2 * LEASE_SECONDS:  # filelock never takes over a file that a crash emptied
            path.unlink(missing_ok=True)


def _acquired(lease: SoftFileLease, timeout: float) -> bool:
    with suppress(Timeout):
        lease.acquire(timeout=timeout)
    return lease.is_locked


def _last_touch(path: Path) -> int | None:
    with suppress(FileNotFoundError):
        return path.stat().st_mtime_ns
    return None


def _refuse_or_announce_wait(path: Path, wait: bool) -> None:
    if not wait:
        raise LockedError(f"{path.parent}: another job is writing there")
    say(f"Another job is writing in {path.parent}; waiting for it.")


def _interrupt_if_taken_over(loss: LeaseCompromise) -> None:
    """Stop a job that was suspended for longer than its lease, so that it does not write beside its successor."""
    if loss.reason != "owner-changed":
        return
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # as in a script's background job, which no interrupt reaches
        say(f"Stopping: {TAKEN_OVER}")
        os._exit(2)
    _thread.interrupt_main()
