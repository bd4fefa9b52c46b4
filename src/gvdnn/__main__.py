"""`gvdnn <verb>`, which is `python -m gvdnn.<verb>`."""

import sys
from importlib import import_module

from gvdnn.core.command import HELP_FLAGS, VERBS, fail
from gvdnn.core.help import overview


def main() -> None:
    verb = sys.argv.pop(1) if len(sys.argv) > 1 else "--help"
    if verb in HELP_FLAGS:
        print(overview(VERBS))
    elif verb in VERBS:
        import_module(f"gvdnn.{verb}").main()
    else:
        fail(f"{verb} is not one of the commands {', '.join(VERBS)}")


if __name__ == "__main__":
    main()
