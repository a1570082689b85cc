"""Each rank sends 2 MB to the next, over all their paths at once, and checks what it gets from the one before.

zcube run examples/ring.yaml --trust
"""

import json
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PORT = 5000
SIZE_BYTES = 2_000_000

rank, ranks = int(os.environ["ZCUBE_RANK"]), int(os.environ["ZCUBE_RANKS"])
paths = json.loads(Path(os.environ["ZCUBE_PATHS"]).read_text())[(rank + 1) % ranks]["paths"]
part_bytes = SIZE_BYTES // len(paths)


def send(path):
    for _ in range(200):  # the next rank may not be listening yet
        try:
            connection = socket.create_connection((path["destination"], PORT), source_address=(path["source"], 0))
        except ConnectionRefusedError:
            time.sleep(0.05)
        else:
            with connection:
                return connection.sendall(bytes([rank % 256]) * part_bytes)
    raise TimeoutError(f"nothing listens on {path['destination']}")


def receive(listener):
    with listener.accept()[0] as connection:
        if connection.makefile("rb").read() != bytes([(rank - 1) % ranks % 256]) * part_bytes:
            raise ValueError("the wrong bytes arrived")


with socket.create_server(("", PORT)) as server, ThreadPoolExecutor(2 * len(paths)) as pool:
    for task in [pool.submit(send, path) for path in paths] + [pool.submit(receive, server) for _ in paths]:
        task.result()
print(f"{os.environ['ZCUBE_GPU']} got {len(paths) * part_bytes:,} bytes")
