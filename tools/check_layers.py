"""Checks that each folder includes only itself and the folders before it."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# The order of the top-level folders is that in CMakeLists.txt. Within one, `.` is the folder itself.
ROOMS = {
    "policy": "match yaml catalog . packages operations github evaluate validate load",
    "proxy": "gate upstream filters pipeline packages downstream .",
}
# What a path may not include although it comes before it.
BARRED = {
    "http/": ("policy/", "session/", "audit/"),
    "report/": ("net/",),
    # The pipeline names no kind of rule.
    "proxy/pipeline/": ("policy/operations/", "policy/packages/"),
    # The liberal search for credentials has no say in where a secret is written.
    "identity/secret_writer.": ("identity/slots.", "identity/forms.", "identity/request_credentials."),
    "identity/credential_names.": ("identity/slots.", "identity/forms.", "identity/request_credentials."),
}


def main() -> int:
    tops = re.findall(r"^outgate_library\((\w+)", (ROOT / "CMakeLists.txt").read_text(), re.MULTILINE)
    order = [Path(top, room) for top in tops for room in ROOMS.get(top, ".").split()]
    faults = []
    for path in sorted(file.relative_to(ROOT) for top in tops for file in (ROOT / top).rglob("*.[ch]pp")):
        if path.parent not in order:
            faults.append(f"{path}: add its folder to ROOMS in tools/check_layers.py")
            continue
        barred = tuple(start for user, starts in BARRED.items() if str(path).startswith(user) for start in starts)
        for used in re.findall(r'^#include "(\w+/.*)"', (ROOT / path).read_text(), re.MULTILINE):
            if Path(used).parent not in order[: order.index(path.parent) + 1] or used.startswith(barred):
                faults.append(f"{path}: it must not use {used}")
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults or not tops else 0


if __name__ == "__main__":
    sys.exit(main())
