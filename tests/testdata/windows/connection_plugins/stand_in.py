"""Runs Ansible's PowerShell modules in a local pwsh, on a directory that stands in for a Windows host."""

import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

from ansible.plugins.connection import ConnectionBase

DOCUMENTATION = """
name: stand_in
short_description: A directory that stands in for a Windows host
description: The cmdlets that only Windows has come from the module StandIns.
options:
  root:
    description: The directory.
    vars:
      - name: stand_in_root
extends_documentation_fragment: [connection_pipelining]
"""


class Connection(ConnectionBase):
    transport = "stand_in"
    has_pipelining = True
    # As the ssh plugin sets them for Windows.
    allow_executable = False
    always_pipeline_modules = True
    has_native_async = True
    module_implementation_preferences = (".ps1", ".exe", "")
    _shell_type = "powershell"

    def _connect(self) -> ConnectionBase:
        return self

    def exec_command(self, cmd: str, in_data: Any = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        root = Path(self.get_option("root"))
        environment = {
            **os.environ,
            "ProgramFiles": str(root / "Program Files"),
            "ProgramData": str(root / "ProgramData"),
            "PSModulePath": str(Path(__file__).parents[1]),
        }
        done = subprocess.run(
            ["pwsh", *shlex.split(cmd)[1:]], input=in_data, capture_output=True, env=environment, check=False
        )
        return done.returncode, done.stdout, done.stderr

    def put_file(self, in_path: str, out_path: str) -> None:
        raise NotImplementedError

    def fetch_file(self, in_path: str, out_path: str) -> None:
        raise NotImplementedError

    def close(self) -> None:
        pass
