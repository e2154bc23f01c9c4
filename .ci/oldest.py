"""Usage: oldest.py FOLDER FEATURES

Type-checks relayout with these features, and with the oldest version of each direct dependency that the manifests
allow. It does so through a crate in FOLDER that depends on exactly those versions.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

root, folder, features = Path(__file__).resolve().parent.parent, Path(sys.argv[1]), sys.argv[2].split(",")
metadata = json.loads(subprocess.check_output(["cargo", "metadata", "--no-deps", "--format-version=1"], cwd=root))
packages = {package["name"]: package for package in metadata["packages"]}

enabled = ["default", *features]
for feature in enabled:
    enabled += packages["relayout"]["features"].get(feature, [])

lines = ["[package]", 'name = "oldest"', 'edition = "2024"', "[workspace]", "[dependencies]"]
lines.append(f"relayout = {{ path = {json.dumps(str(root))}, features = {json.dumps(features)} }}")
for index, dependency in enumerate(packages["relayout"]["dependencies"] + packages["relayout-derive"]["dependencies"]):
    name = dependency["name"]
    is_used = not dependency["optional"] or f"dep:{dependency['rename'] or name}" in enabled
    if is_used and dependency["kind"] is None and dependency["source"]:
        version = ".".join((dependency["req"].lstrip("^").split(".") + ["0", "0"])[:3])
        lines.append(f'pin{index} = {{ package = "{name}", version = "={version}", default-features = false }}')

(folder / "src").mkdir(parents=True, exist_ok=True)
(folder / "src/lib.rs").touch()
(folder / "Cargo.toml").write_text("\n".join(lines) + "\n")
# Indirect dependencies stay at the versions of every other check where they can.
shutil.copy(root / "Cargo.lock", folder)
sys.exit(subprocess.call(["cargo", "check", "--package", "relayout"], cwd=folder))
