"""Finds the image's packages, and fits each to the sandbox as it is imported."""

import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager
from importlib.machinery import ModuleSpec, PathFinder, SourcelessFileLoader
from importlib.metadata import DistributionFinder, MetadataPathFinder
from types import ModuleType
from typing import Any

from .. import packages, script, stdlib, values
from ..system import lookups
from . import (
    canvases,
    compiled,
    floats,
    fonts,
    indices,
    integers,
    jpeg,
    plots,
    png,
    results,
    screen,
    surroundings,
)

type Fitting = Callable[[Any], AbstractContextManager[None]]

# By a module's name, what is entered before its code runs and left after.
_FITTINGS: dict[str, Fitting] = {
    **dict.fromkeys(indices.IN_OTHER_PACKAGES, indices.fit_package),
    "PIL.Image": jpeg.fit_pillow,
    "PIL.ImageFile": png.fit_pillow,
    "PIL.ImageFont": fonts.fit_pillow,
    "PIL.PdfParser": surroundings.fit_pillows_pdf,
    "joblib._multiprocessing_helpers": surroundings.fit_joblib,
    "matplotlib": plots.fit_matplotlib,
    "matplotlib.backends.backend_agg": canvases.fit_renderer,
    "matplotlib.font_manager": plots.fit_fonts,
    "matplotlib.pyplot": plots.fit_pyplot,
    "matplotlib.figure": screen.fit_figure,
    "PIL.ImageShow": screen.fit_image_viewer,
    "numpy": indices.fit_numpy,
    "numpy._core._ufunc_config": floats.fit_error_state,
    "numpy._core._type_aliases": integers.fit_names,
    "numpy.random": integers.fit_random,
    "pandas.core.groupby.groupby": indices.fit_groups,
    "pandas.core.internals.managers": compiled.fit_pandas_columns,
    "pandas.io.common": surroundings.fit_pandas_files,
}
_PATH = [stdlib.DIRECTORY.rstrip("/")]


class _FittingLoader(SourcelessFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        with _FITTINGS[self.name](module):
            super().exec_module(module)


class _Finder:
    """Does not depend on `sys.path`, which a script may replace."""

    def __init__(self, modules: Collection[str]) -> None:
        self._modules = frozenset(modules)

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        if name not in self._modules and name not in _FITTINGS:
            return None
        # As with any installed package, a module in the program's own directories comes first.
        spec = PathFinder.find_spec(name, path or [*sys.path, *_PATH])
        if spec and name in _FITTINGS and type(spec.loader) is SourcelessFileLoader:
            spec.loader = _FittingLoader(name, spec.loader.path)
        return spec

    def find_distributions(self, context: Any = None) -> Iterable[Any]:
        """For `importlib.metadata`."""
        if context and "path" in vars(context):
            return ()
        ours = DistributionFinder.Context(name=context and context.name, path=_PATH)
        return MetadataPathFinder.find_distributions(ours)


def install(modules: Collection[str]) -> None:
    """Makes the packages with these top-level modules importable."""
    lookups.looking_for_the_program.update(("numpy.lib._datasource", "pandas.io.common"))
    compiled.install()
    packages.adapters["pytz"] = surroundings.introduce_pytz
    finder: Any = _Finder(modules)
    values.simplifiers.append(results.simpler)
    script.finishers.append(screen.finish)
    script.step_cleaners.append(screen.end_step)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
