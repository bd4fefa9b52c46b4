"""`gvdnn <verb>`, which is `python -m gvdnn.<verb>`."""

import argparse
import sys
from importlib import import_module

from gvdnn.core.command import VERBS


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="gvdnn",
        description="Neural event selection for Baikal-GVD and ANAIS-112.",
        epilog="`gvdnn <verb> --help` lists a command's settings, which are given as key=value.",
    )
    parser.add_argument("verb", choices=VERBS)
    verb = parser.parse_args(sys.argv[1:2]).verb
    del sys.argv[1]
    import_module(f"gvdnn.{verb}").main()


if __name__ == "__main__":
    main()
