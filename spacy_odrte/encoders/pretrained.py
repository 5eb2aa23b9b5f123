"""Loading a Hugging Face encoder."""

from typing import Any

from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedModel

from ..errors import UserError

MAX_SEQUENCE_LENGTH = 512


def load_transformer(
    name: str, *, revision: str | None, layers: int | None, pretrained: bool
) -> tuple[PreTrainedModel, dict[str, Any]]:
    """Return a model with at most its lowest `layers`, and its `WordpieceTokenizer`'s arguments."""
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
        config = AutoConfig.from_pretrained(name, revision=revision)
        if layers is not None and layers < config.num_hidden_layers:
            config.num_hidden_layers = layers
            if getattr(config, "layer_types", None):
                config.layer_types = config.layer_types[:layers]
        if pretrained:
            # On CUDA, transformers would otherwise download kernels from the Hub and run them.
            transformer = AutoModel.from_pretrained(
                name, revision=revision, config=config, dtype="float32", use_kernels=False
            )
        else:
            transformer = AutoModel.from_config(config, dtype="float32")
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot load the encoder {name!r}. Give the name of a Hugging Face model or a folder "
            f"that holds one; the cnn preset needs no download. ({error})"
        ) from error
    if config.is_encoder_decoder or not tokenizer.is_fast:
        raise UserError(f"{name!r} is not an encoder-only model with a `tokenizers` tokenizer.")
    # Two positions are kept back because RoBERTa's family does not use its first two.
    positions = getattr(config, "max_position_embeddings", MAX_SEQUENCE_LENGTH) - 2
    return transformer, {
        "tokenizer": tokenizer.backend_tokenizer.to_str(),
        "max_length": min(MAX_SEQUENCE_LENGTH, positions),
        "filler_id": tokenizer.unk_token_id or 0,
        "normalizes": True,
    }


def rate_scale_for(layer_count: int, hidden_width: int) -> float:
    """Return an encoder's share of the learning rate: 0.2 for 3 MiniLM layers, 0.04 for BERT."""
    return min(1.0, 40 * (layer_count * hidden_width) ** -0.75)
