"""A stand-in for a coding agent, with no model behind it. It reads its brief, and writes a small module that
imports those of the tasks that it builds on. That only works if their code has landed.

It makes two mistakes. It stores passwords in plain text until its brief says that the check refused that, and it leaves
a file of secrets behind."""

import os
import re
import sys
import time
from pathlib import Path

WRONG = """
def hash_password(password):
    return password
"""
REPAIRED = """
def hash_password(password):
    salt = os.urandom(16)
    return (salt + hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 100_000)).hex()
"""

brief = sys.stdin.read()
title = re.search(r"^# Task \S+ (.*)", brief, re.MULTILINE)[1]
module = re.sub(r"\W+", "_", title.lower())
code = "".join(f"import app.{name}\n" for name in re.findall(r"wrote app/(\w+)\.py", brief))
if title.startswith("Hash passwords"):
    code += "import hashlib, os\n" + (REPAIRED if "stored in plain text" in brief else WRONG)
if title.startswith("Send mail"):
    Path(".env").write_text("MAIL_PASSWORD=made-up\n")

time.sleep(float(os.environ.get("STAND_IN_SECONDS", "1")))
Path("app", f"{module}.py").write_text(f'"""{title}. Written by a stand-in."""\n\n{code}')
print(f"A stand-in wrote app/{module}.py")
