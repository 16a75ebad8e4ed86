# SPDX-License-Identifier: MIT
"""GET /N answers with N rows of JSON, a few of which stay in a cache."""
import json
from typing import Any, Callable

cache: list[dict[str, Any]] = []


def application(request: dict[str, Any],
                start_response: Callable[..., Any]) -> list[bytes]:
    rows = [{"id": i, "name": f"user-{i}", "tags": [f"t{i % 7}", f"t{i % 11}"],
             "text": "x" * (100 + i * 37 % 900)}
            for i in range(int(request["PATH_INFO"][1:]))]
    cache.extend(rows[::500])
    start_response("200 OK", [("Content-Type", "application/json")])
    return [json.dumps(rows, separators=(",", ":")).encode()]
