"""type_at_prompt.py PROMPT ANSWER COMMAND...: runs a command on a terminal, and answers when it prompts."""

import os
import pty
import select
import sys

prompt, answer, *command = sys.argv[1:]
child, terminal = pty.fork()
if child == 0:
    os.execvp(command[0], command)

shown = b""
while True:
    # Ansible discards what is typed just as it prompts, so type once it has fallen quiet, and until the answer echoes.
    _, prompted, since = shown.partition(prompt.encode())
    if not select.select([terminal], [], [], 1)[0]:
        if prompted and answer.encode() not in since:
            os.write(terminal, answer.encode() + b"\r")
        continue
    try:
        output = os.read(terminal, 4096)
    except OSError:  # Linux's way of saying that the command has ended
        break
    if not output:
        break
    shown += output

sys.stdout.buffer.write(shown)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
