"""Finds the binary for a platform. Where the source is at hand, it builds one that is missing or out of date."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from ansible.errors import AnsibleActionFail
from ansible.utils.display import Display

GO_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def find(root: Path, system: str, machine: str) -> Path:
    """Takes the collection's directory, and the platform as `uname -s` and `uname -m` name it."""
    goos, goarch = system.lower(), GO_ARCHITECTURES.get(machine, machine)
    binary = root / "bin" / f"windlass-{goos}-{goarch}"
    if not (root / "go.mod").exists():
        return _released(binary)

    changed = max(_last_change(str(root / "modules")), _modified(root / "go.mod"), _modified(root / "go.sum"))
    if _modified(binary) >= changed:
        return binary
    if not _can_write(binary.parent):
        binary = _cache_directory(root) / binary.name
        if _modified(binary) >= changed:
            return binary
    try:
        _build(root, binary, goos, goarch, changed)
    except OSError as error:
        raise AnsibleActionFail(f"cannot build {binary}: {error}. XDG_CACHE_HOME can name another place.") from None
    return binary


def _released(binary: Path) -> Path:
    if not binary.is_file():
        present = ", ".join(sorted(other.name for other in binary.parent.glob("windlass-*"))) or "no binary"
        raise AnsibleActionFail(
            f"{binary} is missing: this release has {present}. "
            "Install one made with that platform in PLATFORMS, or install from git."
        )
    return binary


def _modified(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return -1


def _last_change(directory: str) -> int:
    """Goes by times, as make does, because it runs for every task. A directory's own time shows a removal."""
    latest = os.stat(directory).st_mtime_ns
    with os.scandir(directory) as entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name.endswith("_test.go") or entry.name == "testdata":
                continue
            latest = max(latest, _last_change(entry.path) if entry.is_dir() else entry.stat().st_mtime_ns)
    return latest


def _can_write(directory: Path) -> bool:
    return os.access(directory if directory.exists() else directory.parent, os.W_OK)


def _cache_directory(root: Path) -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(cache).absolute() / "windlass" / hashlib.sha256(bytes(root)).hexdigest()[:16]


def _build(root: Path, binary: Path, goos: str, goarch: str, changed: int) -> None:
    go = shutil.which("go")
    if go is None:
        raise AnsibleActionFail(
            f"{binary.name} has to be built from the source in {root}, and Go is not on PATH. "
            "Install Go (https://go.dev/dl/), or install the collection from a release's tarball, which needs none."
        )
    binary.parent.mkdir(parents=True, exist_ok=True)
    with open(binary.parent / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _modified(binary) >= changed:  # another host's task built it meanwhile
            return
        reason = "its source has changed" if binary.exists() else "this is its first use, which can take some minutes"
        Display().display(f"Building {binary}: {reason}.")
        with tempfile.TemporaryDirectory(dir=binary.parent, prefix=".") as scratch:
            built = Path(scratch) / binary.name
            compiler = subprocess.run(
                [go, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", built, "./modules"],
                cwd=root,
                env={**os.environ, "CGO_ENABLED": "0", "GOOS": goos, "GOARCH": goarch, "GOWORK": "off"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
            if compiler.returncode != 0:
                raise AnsibleActionFail(f"go build failed in {root}:\n{compiler.stderr.strip()}")
            # The source's time, not the clock's, so that an edit during the build still counts as newer.
            os.utime(built, ns=(changed, changed))
            built.replace(binary)
