# SPDX-License-Identifier: GPL-2.0-only
"""Objects of many sizes, made in threads and changed on both sides of a fork."""

import json
import os
import threading
import zlib


def checksum(value):
    return zlib.crc32(json.dumps(value, sort_keys=True).encode())


def build(number):
    table = {f"{number}-{i}": [i, "x" * (i * 7 % 600)] for i in range(4000)}
    for key in list(table)[::3]:
        del table[key]
    tables[number] = json.loads(json.dumps(table))


tables = [None] * 4
threads = [threading.Thread(target=build, args=(i,)) for i in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()

growing = bytearray()
for i in range(3000):
    growing += bytes([i % 251]) * i
print("grown", len(growing), zlib.crc32(growing), flush=True)

if os.fork() == 0:
    tables[0].clear()
    build(1)
    print("child", checksum(tables), flush=True)
    os._exit(0)
print("parent", os.wait()[1], checksum(tables))
