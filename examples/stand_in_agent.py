"""A stand-in for a coding agent, with no model behind it. It reads its brief, and writes a small module that
imports those of the tasks that it builds on. That only works if their code has been merged."""

import os
import re
import sys
import time
from pathlib import Path

brief = sys.stdin.read()
title = re.search(r"^# Task \S+ (.*)", brief, re.MULTILINE)[1]
module = re.sub(r"\W+", "_", title.lower())
imports = "".join(f"import app.{name}\n" for name in re.findall(r"wrote app/(\w+)\.py", brief))

time.sleep(float(os.environ.get("STAND_IN_SECONDS", "1.5")))
Path("app", f"{module}.py").write_text(f'"""{title}. Written by a stand-in."""\n\n{imports}')
print(f"A stand-in wrote app/{module}.py")
