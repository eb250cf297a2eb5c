"""Lays the package out around Cargo's build, and prints the directory for `PYTHONPATH`.

Its one optional argument is the build's profile directory: `debug`, `release` or `dist`.
"""

import os
import shutil
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parents[1] / "target")).resolve()


def lay_out(directory: Path, profile: str = "debug") -> Path:
    """Makes `directory/neuron_host` of links to the sources and to the extension."""
    suffix = "dylib" if sys.platform == "darwin" else "so"
    library = TARGET / f"{profile}/libneuron_python.{suffix}"
    if not library.is_file():
        raise FileNotFoundError(f"{library} is missing: run `cargo build --workspace --lib`")
    package = directory / "neuron_host"
    shutil.rmtree(package, ignore_errors=True)
    package.mkdir(parents=True)
    for source in (HERE / "neuron_host").glob("*.*"):
        if source.suffix != ".so":
            (package / source.name).symlink_to(source)
    (package / "_native.abi3.so").symlink_to(library)
    return directory


if __name__ == "__main__":
    print(lay_out(TARGET / "-".join(["python", *sys.argv[1:]]), *sys.argv[1:]))
