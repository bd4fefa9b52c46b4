"""`python -m gvdnn.check`: look at files before anyone trusts them."""

from pathlib import Path

from gvdnn.anais.job import check_anais, is_check_of_anais
from gvdnn.core.command import heavy_imports, launch
from gvdnn.core.config import Config, refuse_unused


def check(config: Config, output: Path) -> None:
    if is_check_of_anais(config):
        check_anais(config, output)
    else:
        refuse_unused(config, "check", ["anais"], "with Baikal-GVD's files; format=anais asks for ANAIS-112's")
        from gvdnn.checking.settings import Checking

        checking = Checking.parse({key: value for key, value in config.items() if key != "anais"})
        with heavy_imports():
            from gvdnn.checking.job import check_files

        check_files(checking, output)


def main() -> None:
    launch("check", check)


if __name__ == "__main__":
    main()
