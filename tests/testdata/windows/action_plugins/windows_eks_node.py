"""Hands the task to the running pwsh that stand_in_shell names: a new one spends seconds compiling Ansible's C#."""

import json
from typing import Any
from urllib.request import ProxyHandler, build_opener

from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> Any:
        if not task_vars["stand_in_shell"]:
            return self._execute_module(task_vars=task_vars)
        arguments = {**self._task.args, "_ansible_check_mode": self._task.check_mode, "_ansible_diff": self._task.diff}
        url = f"{task_vars['stand_in_shell']}/{self._task.action}"
        with build_opener(ProxyHandler({})).open(url, json.dumps(arguments).encode()) as reply:
            return json.load(reply)
