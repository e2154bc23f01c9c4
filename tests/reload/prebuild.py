"""Builds the libraries that the tests reload, for an emulated test that cannot run cargo itself.

The argument is a file of cargo's JSON messages from a build of relayout for $CARGO_BUILD_TARGET. The
libraries link to what that build made, so no dependency is compiled again.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

here = Path(__file__).parent
target = os.environ["CARGO_BUILD_TARGET"]
builds = Path(os.environ["CARGO_TARGET_DIR"])
folder = builds / target / "tmp/reload"
linker = os.environ[f"CARGO_TARGET_{target.upper().replace('-', '_')}_LINKER"]

rustc = ["rustc", "--edition=2024", "--crate-type=cdylib", "-Awarnings", f"--target={target}", f"-Clinker={linker}"]
rustc += [f"-Ldependency={builds / kind / 'debug/deps'}" for kind in (target, ".")]
newest = 0
for message in map(json.loads, Path(sys.argv[1]).read_text().splitlines()):
    rustc += [f"-L{path}" for path in message.get("linked_paths", [])]
    for file in message.get("filenames", []):
        if file.endswith(".rlib") and Path(file).is_relative_to(builds / target):
            name = message["target"]["name"]
            # The tour knows a crate of which relayout supports several versions by a name such as `glam_0_34`.
            version = message["package_id"].replace("#", "@").split("@")[-1].split(".")
            rustc += [f"--extern={alias}={file}" for alias in (name, "_".join([name, *version[:2]]))]
            newest = max(newest, Path(file).stat().st_mtime)
            if name == "relayout":
                features = message["features"]


def build(name, source, cfgs):
    library = folder / (name + (".dll" if "windows" in target else ".so"))
    if not library.exists() or library.stat().st_mtime < max(newest, source.stat().st_mtime):
        if subprocess.call([*rustc, *(f"--cfg={cfg}" for cfg in cfgs), source, "-o", library]) != 0:
            sys.exit(f"cannot build {library}")


folder.mkdir(parents=True, exist_ok=True)
for name in (here / "builds.txt").read_text().split():
    build(name, here / "game/lib.rs", filter(None, name.split("-")[1:]))
build("game-tour", here / "tour/lib.rs", [f'feature="{feature}"' for feature in features])
