"""`odrte extract --ray`: Ray's workers extract, and this machine reads and writes.

So the files need not be shared, and order, resuming and bad records work as in one process.
"""

import logging
import os
import pickle
import secrets
import socket
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ..data.schema import RelationSchema
from ..errors import UserError, logger, require
from .ray_batches import RayExtractor
from .run import Batches, BatchReader

# A block is what a worker gets at once. This is so small that it holds one batch.
BLOCK_BYTES = 1024
# What may wait between the reader, the workers and the writer.
WAITING_BYTES = 256_000_000


@dataclass
class Workers:
    """Extracts batches of records on Ray, and gives them back in their order."""

    model: str
    count: int | None  # None takes every CPU, or every GPU
    on_gpus: bool
    threshold: float | None
    find_entities: bool
    schema: RelationSchema | None = None

    def __call__(self, read: BatchReader) -> Batches:
        with connected() as ray:
            try:
                rows = self._plan(ray, read).iter_batches(batch_size=1, batch_format="pyarrow")
                # The input is read here as well, to report bad records as they come up.
                for _, row in zip(read(None), rows, strict=True):
                    yield _unpack(row)
            except ray.exceptions.RayError as error:
                # The last line is the cause, below the worker's traceback.
                cause = str(error).strip().splitlines()[-1]
                raise OSError(f"Ray's workers failed: {cause}") from error

    def _plan(self, ray: Any, read: BatchReader) -> Any:
        data = require("ray.data", "ray")
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        available = int(ray.cluster_resources().get("GPU" if self.on_gpus else "CPU", 0))
        if self.on_gpus and not available:
            raise UserError("Ray sees no GPU. Leave out --gpu-id to use its CPUs.")
        count = max(1, min(self.count or available, available))
        logger.info("Starting %d workers.", count)
        seed = data.from_items([{"folder": os.getcwd()}])
        context = seed.context
        context.enable_progress_bars, context.target_max_block_size = False, BLOCK_BYTES
        context.execution_options.preserve_order = True
        limits = data.ExecutionResources.for_limits(object_store_memory=WAITING_BYTES)
        context.execution_options.resource_limits = limits
        here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        model = str(Path(self.model).resolve()) if Path(self.model).exists() else self.model
        options = {
            "threshold": self.threshold,
            "find_entities": self.find_entities,
            "schema": self.schema,
        }
        batches = seed.map_batches(_read, fn_args=[read], num_cpus=0, label_selector=here)
        return batches.map_batches(
            _Worker,
            fn_constructor_args=[model],
            fn_constructor_kwargs=options,
            compute=data.ActorPoolStrategy(min_size=1, initial_size=count, max_size=self.count),
            batch_size=1,
            batch_format="pyarrow",
            num_cpus=1,
            num_gpus=int(self.on_gpus),
        )


class _Worker(RayExtractor):
    def __call__(self, batch: Any) -> Any:
        return _pack(self.extraction(_unpack(batch)))


def _read(seed: Any, read: BatchReader) -> Iterator[Any]:
    with chdir(seed["folder"][0]), suppress(UserError):
        yield from map(_pack, read(lambda error: None))


def _pack(records: list) -> Any:
    """Pickle records into one cell, since Arrow would change the types of their other keys."""
    return require("pyarrow", "ray").table({"records": [pickle.dumps(records)]})


def _unpack(row: Any) -> list:
    return pickle.loads(row["records"][0].as_py())


@contextmanager
def connected() -> Iterator[Any]:
    """Connect to the cluster at RAY_ADDRESS, or else start a private instance on this machine."""
    address = os.environ.get("RAY_ADDRESS") or "local"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        private = {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback only, on Linux too
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_USAGE_STATS_ENABLED": "0",
            # Even then Ray asks the clouds' metadata services which of them it runs on.
            "http_proxy": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "no_proxy": "127.0.0.1,localhost",
        }
        with patch.dict(os.environ, private if address == "local" else {}):
            ray = require("ray", "ray")
            dashboard = False if address == "local" else None
            ray.init(
                address, include_dashboard=dashboard, log_to_driver=False, logging_level="ERROR"
            )
            try:
                yield ray
            finally:
                ray.shutdown()
