"""Each Python that a job or a check starts runs this first, as `sitecustomize`.

A script or a tool such as Poetry can start the Python of an environment that has no layer. Its editable installs
would serve the user's sources, so they are pointed at the checkout here. It must run on any Python 3.
"""

import os
import sys


def redirect(top: str, checkout: str) -> None:
    def is_under(path: str, folder: str) -> bool:
        return (path + os.sep).startswith(folder + os.sep)

    prefixes = map(os.path.realpath, (sys.prefix, sys.base_prefix))
    no_sources = [checkout, *(prefix for prefix in prefixes if prefix != top and is_under(prefix, top))]

    def moved(path: str) -> str:
        real = os.path.realpath(path)
        # The user's installed packages may lie in their checkout too.
        is_installed = "site-packages" in real.split(os.sep) or any(is_under(real, it) for it in no_sources)
        if is_installed or not (os.path.isabs(path) and is_under(real, top)):
            return path
        sys.dont_write_bytecode = True  # Leave no bytecode in the user's own environment.
        return checkout + real[len(top) :]

    sys.path[:] = map(moved, sys.path)
    finders = [vars(module) for name, module in list(sys.modules.items()) if name.startswith("__editable__")]
    tables = [finder.get(name) for finder in finders for name in ("MAPPING", "NAMESPACES")]
    # The `editables` package, which Hatch and PDM use, keeps its table on the finder.
    tables += [getattr(finder, "_redirections", None) for finder in sys.meta_path]
    for table in filter(None, tables):
        for name, place in table.items():
            table[name] = list(map(moved, place)) if isinstance(place, list) else moved(place)


def run_the_next_one() -> None:
    """The environment may have a `sitecustomize` of its own."""
    own = sys.modules.pop(__name__)
    here = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = own


if __name__ == "sitecustomize":
    # jetpack itself is not redirected: it must keep working even when a job edits jetpack's own source.
    is_jetpack = "jetpack" in map(os.path.basename, getattr(sys, "orig_argv", [])[1:2])
    if not is_jetpack and "JETPACK_REDIRECT" in os.environ:
        top, _, checkout = os.environ["JETPACK_REDIRECT"].partition("\n")
        redirect(top, checkout)
    run_the_next_one()
