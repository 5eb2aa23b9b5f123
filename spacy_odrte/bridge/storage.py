"""Saving a thinc model with its torch weights in files of their own.

thinc nests bytes inside bytes, which would hold six copies of a transformer in memory at once.
"""

import shutil
from pathlib import Path

import safetensors.torch
from thinc.api import Model

from ..errors import UserError
from .shim import ModuleShim, shims_in

MODEL_FILE = "model"


def _weight_files(model: Model, folder: Path) -> list[tuple[ModuleShim, Path]]:
    return [(shim, folder / f"weights-{i}.safetensors") for i, shim in enumerate(shims_in(model))]


def save_model(model: Model, folder: Path) -> None:
    files = [(shim, path) for shim, path in _weight_files(model, folder) if shim.cfg]
    try:
        for shim, _ in files:
            shim.weights_are_apart = True
        model.to_disk(folder / MODEL_FILE)
    finally:
        for shim, _ in files:
            shim.weights_are_apart = False
    for shim, path in files:
        safetensors.torch.save_model(shim.module, str(path))
        shutil.copymode(folder / MODEL_FILE, path)  # safetensors makes a private file


def load_model(model: Model, folder: Path) -> None:
    model.from_disk(folder / MODEL_FILE)
    for shim, path in _weight_files(model, folder):
        if shim.weights_are_apart:
            try:
                safetensors.torch.load_model(shim.module, path)
            except (safetensors.SafetensorError, RuntimeError) as error:
                raise UserError(f"{path}: it is damaged, or does not fit the config.") from error
            shim.weights_are_apart = False
