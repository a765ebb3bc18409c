"""Float64 on the CPU for operators that only a device, or only a narrower type, has a kernel for."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import torch

from ._tensors import wide_type, with_autograd

Arguments = dict[str, Any]
aten = torch.ops.aten

_RNN_GRADIENTS = "grad_output", "grad_hy", "grad_cy"


def _attention_options(given: Arguments) -> Arguments:
    mask = given.get("attn_mask", given.get("attn_bias"))
    if mask is not None and mask.dtype == torch.bool:
        mask = torch.zeros_like(mask, dtype=torch.float64).masked_fill(~mask, -torch.inf)
    return {"dropout_p": 0.0, "is_causal": given["is_causal"], "attn_mask": mask, "scale": given["scale"]}


def _attention(given: Arguments) -> Any:
    query, key, value = (given[name] for name in ("query", "key", "value"))
    options = _attention_options(given)
    return torch.nn.functional.scaled_dot_product_attention(
        query, key, value, **options, enable_gqa=query.size(-3) != key.size(-3)
    )


def _attention_backward(given: Arguments) -> Any:
    """Each kernel keeps its own form of the forward pass's statistics, so those are made anew."""
    inputs = [given[name] for name in ("query", "key", "value")]
    options = _attention_options(given)
    forward = given["out"], aten._scaled_dot_product_flash_attention_for_cpu(*inputs, **options)[1]
    gradient = given.get("grad_out", given.get("grad_out_"))
    return aten._scaled_dot_product_flash_attention_for_cpu_backward(gradient, *inputs, *forward, **options)


def _batch_norm(given: Arguments) -> Any:
    names = "input", "weight", "bias", "running_mean", "running_var", "training", "exponential_average_factor"
    return aten.native_batch_norm(*(given[name] for name in names), given["epsilon"])


def _lstm_layer(given: Arguments) -> Any:
    weights = [given[f"weight{number}"] for number in range(4 if given["has_biases"] else 2)]
    steps = given["input"].flip(0) if given["reverse"] else given["input"]
    state = [given[name].reshape(1, -1, given["hidden_size"]) for name in ("hx_", "cx_")]
    output, hidden, cell = torch.lstm(steps, state, weights, given["has_biases"], 1, 0.0, False, False, False)
    return output.flip(0) if given["reverse"] else output, hidden.view_as(given["hx_"]), cell.view_as(given["cx_"])


def _lstm_layer_backward(given: Arguments) -> Any:
    names = "input", "weight1", "weight2", "weight3", "weight4", "hx_", "cx_tmp"
    with with_autograd():
        inputs = [given[name].detach().requires_grad_() for name in names]
        renamed = zip(("input", "weight0", "weight1", "weight2", "weight3", "hx_", "cx_"), inputs, strict=True)
        results = zip(_lstm_layer(given | dict(renamed) | {"has_biases": True}), _RNN_GRADIENTS, strict=True)
        loss = sum((result * given[name]).sum() for result, name in results if given[name] is not None)
        return torch.autograd.grad(loss, inputs)


def _whole_rnn(given: Arguments) -> Any:
    network = (torch.rnn_relu, torch.rnn_tanh, torch.lstm, torch.gru)[given["mode"]]
    state = given["hx"] if given["cx"] is None else (given["hx"], given["cx"])
    has_biases = any(weight.dim() == 1 for weight in given["weight"])
    rest = state, given["weight"], has_biases, given["num_layers"], 0.0, False, given["bidirectional"]
    if given["batch_sizes"]:
        return network(given["input"], torch.tensor(given["batch_sizes"], device="cpu"), *rest)
    return network(given["input"], *rest, given["batch_first"])


def is_table(name: str, parameter: str) -> bool:
    """Whether the stand-in widens only what it picks from this argument."""
    return (name, parameter) == ("embedding", "weight")


def _embedding(given: Arguments) -> Any:
    """By another kernel, since the target's own would agree with itself."""
    rows = given["weight"][given["indices"].reshape(-1)]
    return rows.to(wide_type(rows.dtype)).reshape(*given["indices"].shape, *rows.shape[1:])


_STAND_INS: dict[str, Callable[[Arguments], Any]] = {
    r"_scaled_dot_product\w+_backward": _attention_backward,
    r"_scaled_dot_product\w+": _attention,
    r"(cudnn|miopen)_batch_norm": _batch_norm,
    r"embedding": _embedding,
    r"mkldnn_rnn_layer": _lstm_layer,
    r"mkldnn_rnn_layer_backward": _lstm_layer_backward,
    r"(_cudnn|miopen)_rnn": _whole_rnn,
}


@cache
def stand_in_for(name: str) -> Callable[[Arguments], Any] | None:
    return next((function for names, function in _STAND_INS.items() if re.fullmatch(names, name)), None)
