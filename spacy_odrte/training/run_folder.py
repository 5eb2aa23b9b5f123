"""A training run's output folder, which may be interrupted at any moment.

`model-best` only ever holds the model of a finished run. Until a run finishes, its checkpoint and
its best model so far are in `unfinished`.
"""

import shutil
from pathlib import Path

import srsly
from spacy.language import Language

from ..errors import UserError
from ..files.writing import replacing_folder, restore_folder
from ..pipes.privacy import without_texts
from .checkpoint import read_progress

# In a model's meta, and in a checkpoint: a hash of the run's data and settings.
FINGERPRINT = "odrte_run"


class RunFolder:
    def __init__(self, path: Path, fingerprint: str) -> None:
        self.path, self.fingerprint = path, fingerprint
        self.best = path / "model-best"
        self.unfinished = path / "unfinished"
        self.best_so_far = self.unfinished / "model-best"
        self.checkpoint = self.unfinished / "checkpoint.safetensors"
        restore_folder(self.best)
        restore_folder(self.best_so_far)

    def needs_training(self, *, resume: bool, overwrite: bool) -> bool:
        """Return False if this run has already finished here. Refuse to replace another run."""
        has_checkpoint, meta = self.checkpoint.exists(), self.best / "meta.json"
        is_finished = meta.exists() and srsly.read_json(meta).get(FINGERPRINT) == self.fingerprint
        if resume and self.can_resume():
            return True
        if resume and is_finished:
            return False
        if not overwrite and (self.best.exists() or has_checkpoint):
            if self.can_resume():
                problem = "an unfinished run. Pass --resume to continue it, or"
            elif is_finished:
                problem = "a finished model. Choose another output, or pass"
            else:
                problem = "a model of other data or settings. Choose another output, or pass"
            raise UserError(f"{self.path} holds {problem} --overwrite to replace it.")
        return True

    def can_resume(self) -> bool:
        """Whether the folder holds a checkpoint of this very run."""
        if not self.checkpoint.exists():
            return False
        progress = read_progress(self.checkpoint)
        has_its_best = self.best_so_far.exists() or progress["best_score"] < 0
        return progress.get(FINGERPRINT) == self.fingerprint and has_its_best

    def start_afresh(self) -> None:
        """Discard an unfinished run. A finished model stays until `finish` replaces it."""
        self.checkpoint.unlink(missing_ok=True)
        shutil.rmtree(self.best_so_far, ignore_errors=True)
        # It holds a model too, so it must not be easier to read than a private `model-best`.
        self.unfinished.mkdir(mode=0o700, parents=True, exist_ok=True)

    def save_best_so_far(self, nlp: Language) -> None:
        nlp.meta[FINGERPRINT] = self.fingerprint
        with replacing_folder(self.best_so_far) as partial:
            without_texts(nlp).to_disk(partial)

    def finish(self) -> None:
        with replacing_folder(self.best) as partial:
            shutil.copytree(self.best_so_far, partial)
        self.start_afresh()
        if not any(self.unfinished.iterdir()):
            self.unfinished.rmdir()
