"""`python -m gvdnn.export`: write a model as ONNX graphs that take raw hits."""

from pathlib import Path

from gvdnn.core.command import Config, heavy_imports, launch


def export(config: Config, output: Path) -> None:
    with heavy_imports():
        from gvdnn.exporting.job import export_model

    export_model(config, output)


def main() -> None:
    launch("export", export)


if __name__ == "__main__":
    main()
