"""Which of several processes that train one model this is. Only the first speaks and writes."""

import os

MARK = "TORCHELASTIC_RUN_ID"  # torchrun sets it, with the rank; a bare RANK may be anybody's


def is_distributed() -> bool:
    return MARK in os.environ


def is_first() -> bool:
    return not is_distributed() or os.environ["RANK"] == "0"
