import json
import os
import sys

from asking import solve

access = [os.environ[f"OPENAI_{name}"] for name in ("BASE_URL", "API_KEY", "MODEL")]
print(solve(json.load(sys.stdin), "--alone" in sys.argv, *access))
