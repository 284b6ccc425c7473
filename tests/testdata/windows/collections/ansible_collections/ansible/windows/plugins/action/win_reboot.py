"""Stands in for ansible.windows.win_reboot: a pending host name takes effect."""

import json
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> Any:
        if not self._task.check_mode:
            path = Path(task_vars["stand_in_root"]) / "machine.json"
            machine = json.loads(path.read_text())
            machine["Name"] = machine["NextName"]
            path.write_text(json.dumps(machine))
        return {"changed": True}
