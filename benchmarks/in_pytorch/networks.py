"""Five trained models with their inputs. Without weights from the hub, the same networks are seeded."""

from collections.abc import Callable
from typing import Any

import torch
import transformers

Network = tuple[torch.nn.Module, dict[str, torch.Tensor]]

TEXT = [464, 3290, 318, 257, 845, 922, 1545, 286, 6164, 11, 290, 339, 468, 587, 351, 502]
T5_TEXT = [13959, 1566, 12, 2968, 10, 37, 629, 19, 1627, 11, 8, 2004, 19, 508, 5, 1]
T5_ANSWER = [0, 644, 4598, 229, 19250, 64, 74, 10089]
WHISPER_START = [50258, 50259, 50359, 50363, 440, 1802, 307, 510]


def _picture() -> dict[str, torch.Tensor]:
    coarse = torch.randn(1, 3, 14, 14)
    smooth = torch.nn.functional.interpolate(coarse, size=224, mode="bicubic")
    return {"pixel_values": smooth + 0.1 * torch.randn_like(smooth)}


def _speech() -> dict[str, torch.Tensor]:
    time = torch.arange(32000) / 16000
    sound = torch.sin(2 * torch.pi * 220 * time * (1 + time)) * torch.sin(7 * time) + 0.01 * torch.randn_like(time)
    features = transformers.WhisperFeatureExtractor()(sound.numpy(), sampling_rate=16000, return_tensors="pt")
    return {"input_features": features.input_features, "decoder_input_ids": torch.tensor([WHISPER_START])}


WHISPER_TINY = {"d_model": 384, "encoder_layers": 4, "decoder_layers": 4, "num_mel_bins": 80}
# Its name on the hub, its class, how it differs from the class's default, and its inputs.
NETWORKS: dict[str, tuple[str, str, dict[str, Any], Callable[[], dict[str, torch.Tensor]]]] = {
    "resnet": (
        "microsoft/resnet-18",
        "ResNetForImageClassification",
        {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512], "num_labels": 1000},
        _picture,
    ),
    "vit": ("google/vit-base-patch16-224", "ViTForImageClassification", {"num_labels": 1000}, _picture),
    "gpt2": ("distilbert/distilgpt2", "GPT2LMHeadModel", {"n_layer": 6}, lambda: {"input_ids": torch.tensor([TEXT])}),
    "t5": (
        "google-t5/t5-small",
        "T5ForConditionalGeneration",
        {},
        lambda: {"input_ids": torch.tensor([T5_TEXT]), "decoder_input_ids": torch.tensor([T5_ANSWER])},
    ),
    "whisper": ("openai/whisper-tiny", "WhisperForConditionalGeneration", WHISPER_TINY, _speech),
}


class Logits(torch.nn.Module):
    """What an export takes and gives: tensors by position, and no cache."""

    def __init__(self, model: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.model(**dict(zip(self.names, inputs, strict=True))).logits


def network(name: str, *, seeded: bool = False, **changes: Any) -> Network:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    hub_name, class_name, settings, inputs = NETWORKS[name]
    kind = getattr(transformers, class_name)
    torch.manual_seed(0)
    model = kind(kind.config_class(**settings | changes)) if seeded else kind.from_pretrained(hub_name, **changes)
    torch.manual_seed(0)
    return model.eval(), inputs()
