"""The script that starts a worker."""

import importlib
import importlib.util
import sys
from pathlib import Path

PACKAGE = "tokwatch_worker"  # A name of its own, so that none of its modules can shadow one of the project's.

if __name__ == "__main__":
    folder = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]
    spec = importlib.util.spec_from_file_location(PACKAGE, folder / "__init__.py")
    assert spec
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    if "--timing" in sys.argv:
        # Only `mem_` benchmarks need pympler. It imports numpy, which would double a worker's time to start.
        sys.modules["pympler"] = None  # type: ignore[assignment]
        importlib.import_module("asv_runner.benchmarks")
        del sys.modules["pympler"]
    importlib.import_module(f"{PACKAGE}.requests").serve(sys.argv[1], preimport="--preimport" in sys.argv)
