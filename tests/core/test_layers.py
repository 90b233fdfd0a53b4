import ast
import subprocess
import sys
from pathlib import Path

import framefeed

PACKAGE = Path(framefeed.__file__).parent
LAYERS = [
    "plan",
    "kernels",
    "decode draws",
    "execute",
    "flow",
    "transforms",
    "readers",
    "data",
    "dialects",
    "cli",
]
RANKS = {name: rank for rank, names in enumerate(LAYERS, 1) for name in names.split()}


def rank_of(name):
    return RANKS.get(name.removesuffix(".py"), 0)


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_flow_one_way():
    entry_points = {PACKAGE / "__init__.py", PACKAGE / "__main__.py"}
    upwards = [
        f"{path.relative_to(PACKAGE)} imports {module}"
        for path in sorted({*PACKAGE.rglob("*.py")} - entry_points)
        for module in imported_modules(path)
        if module.startswith("framefeed.")
        and rank_of(module.split(".")[1]) > rank_of(path.relative_to(PACKAGE).parts[0])
    ]
    assert not upwards


def test_importing_loads_no_heavy_library():
    code = "import sys, framefeed, framefeed.transforms; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"av", "jax", "numba", "ray", "torch", "triton"} & {*loaded}
