"""Checks that each folder includes only itself and the folders before it in CMakeLists.txt."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def main() -> int:
    layers = re.findall(r"^outgate_library\((\w+)", (ROOT / "CMakeLists.txt").read_text(), re.MULTILINE)
    faults = [
        f"{path.relative_to(ROOT)}: {folder}/ must not use {used}/"
        for rank, folder in enumerate(layers)
        for path in sorted((ROOT / folder).rglob("*.[ch]pp"))
        for used in re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE)
        if used not in layers[: rank + 1]
    ]
    # The liberal search for credentials must have no say in where a secret is written.
    faults += [
        f"{path.relative_to(ROOT)}: it must not use {used}"
        for path in [*ROOT.glob("identity/secret_writer.*"), *ROOT.glob("identity/credential_names.*")]
        for used in re.findall(r'^#include "(identity/.*)"', path.read_text(), re.MULTILINE)
        if used not in ("identity/secret_writer.hpp", "identity/credential_names.hpp")
    ]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults or not layers else 0


if __name__ == "__main__":
    sys.exit(main())
