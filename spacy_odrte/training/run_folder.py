"""A training run's output folder: the best model, and a checkpoint to resume from."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import safetensors.torch
import srsly
from spacy.language import Language
from thinc.api import Model, Optimizer, xp2torch
from torch import Tensor

from ..errors import UserError
from ..files.writing import replacing, replacing_folder, restore_folder


@dataclass
class Progress:
    step: int = 0
    best_score: float = -1.0


class RunFolder:
    """Files appear whole or not at all, so the process may be killed at any moment."""

    def __init__(self, path: Path, fingerprint: str) -> None:
        self.best = path / "model-best"
        restore_folder(self.best)
        self.checkpoint = path / "odrte-checkpoint.safetensors"
        self.record = path / "odrte-run.json"
        self.path = path
        self.fingerprint = fingerprint
        self.previous = srsly.read_json(self.record) if self.record.exists() else {}
        self.is_same_run = self.previous.get("fingerprint") == fingerprint

    def needs_training(self, *, resume: bool, overwrite: bool) -> bool:
        """False if this run has already finished here. Refuses a folder that another run holds."""
        is_same_run, record = self.is_same_run, self.previous
        if resume and is_same_run and (self.best.exists() or not record["finished"]):
            return not record["finished"]
        if not overwrite and (self.best.exists() or self.checkpoint.exists()):
            if is_same_run and not record["finished"]:
                problem = "an unfinished run. Pass --resume to continue it, or"
            elif is_same_run:
                problem = "a finished model. Choose another output, or pass"
            else:
                problem = "a model of other data or settings. Choose another output, or pass"
            raise UserError(f"{self.path} holds {problem} --overwrite to replace it.")
        return True

    def finish(self) -> None:
        self._write_record(finished=True)
        self.checkpoint.unlink(missing_ok=True)

    def _write_record(self, *, finished: bool) -> None:
        with replacing(self.record) as partial:
            srsly.write_json(partial, {"fingerprint": self.fingerprint, "finished": finished})

    def save_best(self, nlp: Language) -> None:
        with replacing_folder(self.best) as partial:
            nlp.to_disk(partial)

    def save_checkpoint(self, model: Model, optimizer: Optimizer, progress: Progress) -> None:
        """It holds only what training changes, and is written without a copy in memory."""
        tensors, updates = {}, {}
        for name, key, weights in _parameters(model):
            if key in optimizer.mom1:
                updates[name] = optimizer.nr_update[key]
                tensors[name] = weights
                tensors[f"{name}/mean"] = xp2torch(optimizer.mom1[key])
                tensors[f"{name}/variance"] = xp2torch(optimizer.mom2[key])
        metadata = {"progress": json.dumps(asdict(progress)), "updates": json.dumps(updates)}
        with replacing(self.checkpoint) as partial:
            safetensors.torch.save_file(tensors, partial, metadata)

    def begin(self, model: Model, optimizer: Optimizer, *, resume: bool) -> Progress:
        """Take the folder, and load this run's checkpoint into a new `model` and `optimizer`."""
        if not (resume and self.is_same_run):
            self.checkpoint.unlink(missing_ok=True)
        self._write_record(finished=False)
        if not self.checkpoint.exists():
            return Progress()
        with safetensors.safe_open(self.checkpoint, "pt") as saved:
            metadata = saved.metadata()
            updates = json.loads(metadata["updates"])
            for name, key, weights in _parameters(model):
                if name in updates:
                    optimizer.nr_update[key] = updates[name]
                    weights.copy_(saved.get_tensor(name))
                    for store, part in ((optimizer.mom1, "mean"), (optimizer.mom2, "variance")):
                        moment = saved.get_tensor(f"{name}/{part}").numpy()
                        store[key] = model.ops.asarray1f(moment).copy()
        progress = Progress(**json.loads(metadata["progress"]))
        for _ in range(progress.step):
            optimizer.step_schedules()
        return progress


def _parameters(model: Model) -> Iterator[tuple[str, tuple[int, str], Tensor]]:
    """Each one's name, its key in the optimizer, which differs between processes, and a view."""
    for index, node in enumerate(model.walk()):
        for name in filter(node.has_param, node.param_names):
            yield f"{index}/{name}", (node.id, name), xp2torch(node.get_param(name))
        for shim in node.shims:
            for name, parameter in shim._model.named_parameters():
                yield f"{index}/shim/{name}", (shim.id, name), parameter.data
