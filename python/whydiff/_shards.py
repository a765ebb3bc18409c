"""`compare` as tasks for an executor, which does all the scheduling and any retrying."""

import os
import sys
import uuid
from concurrent.futures import Executor, Future

from . import _core
from ._error import Error
from ._keywords import Request


# No dataclass, since Dask would take it apart to look for its own objects.
class _Job:
    def __init__(self, request: Request, count: int) -> None:
        self.request = request
        self.count = count
        self.folder = os.getcwd()
        self.version = _core.VERSION
        # Dask would otherwise reuse the results of an equal job, though the files may have changed.
        self.token = uuid.uuid4()


def compare_shard(job: _Job, index: int) -> bytes:
    if job.version != _core.VERSION:
        raise Error(f"a worker has whydiff {_core.VERSION}, and its caller {job.version}. Install the same on both.")
    shard = {"index": [b"%d" % index], "count": [b"%d" % job.count], "folder": [os.fsencode(job.folder)]}
    return _core.send(job.request, "compare_shard", shard).content()


def compare_in_shards(request: Request, executor: Executor, most: int) -> _core.Report:
    if not isinstance(most, int) or most < 1:
        raise Error(f"shards is {most}. Give a whole number from 1 up.")
    job = _Job(request, int(_core.send(request, "count_shards", {"most": [b"%d" % min(most, sys.maxsize)]}).text()))
    futures: list[Future[bytes]] = []
    try:
        futures.extend(executor.submit(compare_shard, job, index) for index in range(job.count))
        results = [future.result() for future in futures]
    except BaseException:
        for future in futures:
            future.cancel()
        raise
    return _core.Report(_core.send(request, "merge_shards", {"shards": results}))
