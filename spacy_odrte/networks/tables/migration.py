"""Converting the weights of `odrte` pipelines that were saved at formats 1 and 2."""

from collections.abc import Mapping

from torch import Tensor

FORMAT = 3
# How a weight's name began in the earlier formats, and how it begins now.
_RENAMED = {
    "entity_pair": "entities.ends",
    "entity_output": "entities.output",
    **{name: f"entities.{name}" for name in ("lexicon", "class_hidden", "class_logits", "joins")},
    **{name: f"tables.{name}" for name in ("pair", "context_input", "context_output")},
    **{name: f"tables.output.{name}" for name in ("vertex_weights", "relation_weights", "biases")},
}


def upgrade_weights(saved: Mapping[str, Tensor], new: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return the `saved` weights under today's names. `new` are those of a new network."""
    weights = {}
    for name, tensor in saved.items():
        first, dot, rest = name.partition(".")
        weights[_RENAMED.get(first, first) + dot + rest] = tensor
    if "vertex_output.weight" in weights:
        # A box's logit was the sum of a term for each vertex, and is now the mean of four logits.
        weight, bias = weights.pop("vertex_output.weight"), weights.pop("vertex_output.bias")
        weights["tables.output.weight"] = 4 * weight.reshape(4 * len(weight), -1)
        weights["tables.output.bias"] = bias.repeat_interleave(4)
        weights |= {name: new[name] for name in ("region.weight", "region.bias")}
    return weights
