"""A training run's output folder: the best model, and a checkpoint to resume from."""

import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import srsly
from spacy.language import Language
from thinc.api import Model, Optimizer

from ..errors import UserError
from ..formats.files import replacing


@dataclass
class Progress:
    step: int = 0
    best_score: float = -1.0


class RunFolder:
    """Files appear whole or not at all, so the process may be killed at any moment."""

    def __init__(self, path: Path, fingerprint: str) -> None:
        self.best = path / "model-best"
        self.checkpoint = path / "odrte-checkpoint.msgpack"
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
        new, old = self.path / ".model-new", self.path / ".model-old"
        shutil.rmtree(new, ignore_errors=True)
        nlp.to_disk(new)
        if self.best.exists():
            shutil.rmtree(old, ignore_errors=True)
            self.best.rename(old)
        new.rename(self.best)
        shutil.rmtree(old, ignore_errors=True)

    def save_checkpoint(self, model: Model, optimizer: Optimizer, progress: Progress) -> None:
        to_numpy = model.ops.to_numpy
        moments = {
            name: (
                optimizer.nr_update[key],
                to_numpy(optimizer.mom1[key]),
                to_numpy(optimizer.mom2[key]),
            )
            for name, key in _optimizer_keys(model)
            if key in optimizer.mom1
        }
        state = {"progress": asdict(progress), "model": model.to_bytes(), "moments": moments}
        with replacing(self.checkpoint) as partial:
            srsly.write_msgpack(partial, state)

    def begin(self, model: Model, optimizer: Optimizer, *, resume: bool) -> Progress:
        """Take the folder, and load this run's checkpoint into `model` and a new `optimizer`."""
        if not (resume and self.is_same_run):
            self.checkpoint.unlink(missing_ok=True)
        self._write_record(finished=False)
        if not self.checkpoint.exists():
            return Progress()
        state = srsly.msgpack_loads(self.checkpoint.read_bytes())
        model.from_bytes(state["model"])
        for name, key in _optimizer_keys(model):
            if name in state["moments"]:
                optimizer.nr_update[key], mean, variance = state["moments"][name]
                optimizer.mom1[key] = model.ops.asarray1f(mean).copy()
                optimizer.mom2[key] = model.ops.asarray1f(variance).copy()
        progress = Progress(**state["progress"])
        for _ in range(progress.step):
            optimizer.step_schedules()
        return progress


def _optimizer_keys(model: Model) -> Iterator[tuple[str, tuple[int, str]]]:
    """The optimizer's keys hold ids that differ between processes; the names do not."""
    for index, node in enumerate(model.walk()):
        for name in node.param_names:
            yield f"{index}/{name}", (node.id, name)
        for shim in node.shims:
            for name, _ in shim._model.named_parameters():
                yield f"{index}/shim/{name}", (shim.id, name)
