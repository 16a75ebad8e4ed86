# SPDX-License-Identifier: MIT
"""Builds a dictionary of records, indexes it by tag, and empties it."""
import sys

count = int(sys.argv[1])
for _ in range(2):
    records = {
        f"user{i}": {"id": i, "name": "n" * (i % 90), "tags": [f"t{i % 997}"]}
        for i in range(count)
    }
    by_tag = {}
    for key, record in records.items():
        by_tag.setdefault(record["tags"][0], []).append(key.upper())
    total = sum(
        records.pop(key.lower())["id"]
        for keys in by_tag.values()
        for key in keys
    )
    if records or total != count * (count - 1) // 2:
        sys.exit("wrong checksum")
