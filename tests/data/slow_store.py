"""Local files behind `slow://` URLs, where each request takes as long as one to object storage."""

import os
import threading
import time

import fsspec

LATENCY = 0.02


class SlowStore(fsspec.AbstractFileSystem):
    protocol = "slow"
    root_marker = "/"

    waiting = set()  # noqa: RUF012
    most_at_once = 0
    requests = 0

    def info(self, path):
        self._wait()
        status = os.stat(path)
        return {"name": path, "size": status.st_size, "mtime": status.st_mtime_ns, "type": "file"}

    def cat_file(self, path, start=None, end=None):
        self._wait()
        with open(path, "rb") as stream:
            stream.seek(start or 0)
            return stream.read(None if end is None else end - (start or 0))

    @classmethod
    def _wait(cls):
        cls.requests += 1
        cls.waiting.add(threading.get_ident())
        cls.most_at_once = max(cls.most_at_once, len(cls.waiting))
        time.sleep(LATENCY)
        cls.waiting.remove(threading.get_ident())


fsspec.register_implementation("slow", SlowStore)
