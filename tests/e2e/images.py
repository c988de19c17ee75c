"""Packs container images from this machine's own files, so that no test needs a registry."""

import hashlib
import io
import json
import platform
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

SYSTEM_PATH = "/usr/bin:/usr/sbin"
TOOLS = "sh basename cat chmod cp cut date dd dirname env find grep head id ln ls mkdir mkfifo mv printf readlink rm"
TOOLS += " rmdir sed seq sleep sort stat sync tail tee touch tr true truncate wc yes"
# What the scenarios in tests/cases use.
PROGRAMS = [*TOOLS.split(), "python3"]


def with_links(path):
    """A file's real path, and each link on the way to it."""
    reached, found = Path("/"), set()
    for part in Path(path).parts[1:]:
        if (reached / part).is_symlink():
            found |= {reached / part, *with_links(reached / (reached / part).readlink())}
        reached = (reached / part).resolve()
    return found | {reached}


def python_library():
    version = Path("/usr/bin/python3").resolve().name
    unused = {"test", "ensurepip", "lib2to3", "pydoc_data", "distutils", "idlelib", "tkinter"}
    tops = [top for top in Path("/usr/lib", version).iterdir() if top.name not in unused and "config-" not in top.name]
    return [path for top in tops for path in (top, *top.rglob("*")) if path.exists()]


def pack_root(path, programs=PROGRAMS, files=None):
    """Writes a root file system with the system's `programs`, their libraries, and `files` ({path: text})."""
    wanted = [Path(shutil.which(name, path=SYSTEM_PATH)) for name in programs]
    library = python_library() if "python3" in programs else []
    loaded = [*wanted, *(file for file in library if file.suffix == ".so")]
    listing = subprocess.run(["ldd", *loaded], capture_output=True, text=True, check=False).stdout
    wanted += [*library, *set(re.findall(r"(/\S+) \(0x", listing))]
    entries = {entry for file in wanted for entry in with_links(file)} | {Path("/bin")}
    entries |= {parent for entry in entries for parent in entry.parents[:-1]}
    with tarfile.open(path, "w") as archive:
        for entry in sorted(entries):
            archive.add(entry, recursive=False)
        for name, text in (files or {}).items():
            add_bytes(archive, name.lstrip("/"), text.encode())
    return path


def add_bytes(archive, name, content):
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode = len(content), 0o755
    archive.addfile(entry, io.BytesIO(content))


def pack_image(path, name, programs=PROGRAMS, files=None, **settings):
    """Writes what `docker load` and `ctr images import` read. `settings` are the image's, such as `Env` and `Cmd`."""
    layer = pack_root(path, programs, files).read_bytes()
    configuration = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "created": "2000-01-01T00:00:00Z",
        "config": settings,
        "rootfs": {"type": "layers", "diff_ids": ["sha256:" + hashlib.sha256(layer).hexdigest()]},
        "history": [{"created": "2000-01-01T00:00:00Z"}],
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    with tarfile.open(path, "w") as archive:
        add_bytes(archive, "layer.tar", layer)
        add_bytes(archive, "config.json", json.dumps(configuration).encode())
        add_bytes(archive, "manifest.json", json.dumps(manifest).encode())
    return path
