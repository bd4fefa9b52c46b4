"""`python -m gvdnn.check`: look at files before anyone trusts them."""

from pathlib import Path

from gvdnn.core.command import Config, launch


def check(config: Config, output: Path) -> None:
    from gvdnn.checking.job import check_files

    check_files(config, output)


def main() -> None:
    launch("check", check)


if __name__ == "__main__":
    main()
