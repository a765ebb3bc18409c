"""What each ATen operator is, in the judge's terms. One that is not listed is judged by its tags and its shapes."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

# An operator's kind, its properties, and the names that have them, with no mark of working in place.
_ROWS: list[tuple[str, tuple[str, ...], str]] = [
    ("fill", (), r"(new_)?(zeros|ones|full|empty)(_like|_strided|_permuted)?|fill|zero|scalar_tensor|eye"),
    ("cast", (), r"_to_copy|copy|_copy_from(_and_resize)?"),
    (
        "move",
        (),
        r"clone|cat|stack|_?(unsafe_)?index(_select|_copy|_fill)?|gather|take|embedding|where|masked_(fill|select|scatter)"
        r"|(constant|reflection|replication)_pad(_nd|\dd)|flip|roll|repeat(_interleave)?|tri[lu]|pixel_(un)?shuffle"
        r"|channel_shuffle|(slice|select|diagonal)_(scatter|backward)|_?upsample_nearest(_exact)?\dd|im2col|diag_embed"
        r"|(view|t|transpose|permute|expand|slice|select|(un)?squeeze|split\w*|unbind|alias|lift_fresh)(_copy)?",
    ),
    ("selection", ("steps",), r"max|min|sort|topk|(nan)?median|kthvalue|mode|_?cumm(ax|in)(_helper)?"),
    (
        "selection",
        (),
        r"relu|abs|neg|clamp(_min|_max)?|(hardtanh|threshold)(_backward)?|f?m(ax|in)(imum)?|am(ax|in)|aminmax"
        r"|(adaptive_)?max_pool\dd(_with_indices)?|nan_to_num|copysign",
    ),
    (
        "comparison",
        (),
        r"eq|ne|[lg][te]|is(nan|inf|posinf|neginf|in)|argm(ax|in)|floor|ceil|trunc|sign(bit)?|nonzero|any|all|equal"
        r"|(logical|bitwise)_\w+|bucketize|searchsorted|_?unique\w*|count_nonzero|heaviside",
    ),
    ("arithmetic", ("steps",), r"floor_divide|remainder|fmod|frac|round"),
    ("arithmetic", ("keeps_integers", "cancels"), r"add|r?sub|addcmul"),
    ("arithmetic", ("keeps_integers",), r"mul"),
    ("arithmetic", ("limited_domain",), r"div|true_divide|reciprocal|sqrt"),
    ("arithmetic", (), r"leaky_relu(_backward)?|_prelu_kernel|native_dropout(_backward)?"),
    ("function", ("limited_domain",), r"rsqrt|pow|log1p"),
    ("function", ("limited_domain", "absolute_error"), r"log(2|10)?|a(sin|cos)h?|atanh"),
    ("function", (), r"exp2?|expm1"),
    ("function", ("periodic", "absolute_error"), r"sin|cos|tan"),
    ("generator", ("absolute_error",), r"arange|linspace|logspace"),
    ("product", (), r"(add|badd)?b?m[mv]|v?dot|_?convolution(_backward)?(_overrideable)?|_addmm_activation"),
    ("product", ("approximated",), r"_(scaled_dot_product|native_multi_head|transformer_encoder)\w+|\w+_rnn\w*"),
    ("normalization", ("approximated",), r"_(safe_)?softmax|\w*(batch|layer|group|rms)_norm(_legit\w*|_with_update)?"),
    ("normalization", ("absolute_error",), r"_log_softmax"),
    ("interpolation", ("steps",), r"grid_sampler_\w+_backward"),
    ("interpolation", (), r"_?upsample_\w+|grid_sampler_\w+"),
    ("reduction", ("keeps_integers", "cancels"), r"sum|cumsum"),
    ("reduction", ("cancels",), r"mean|_?(adaptive_)?avg_pool\w+|\w+_norm_backward|_\w*softmax_backward_data"),
]
_EXACT_KINDS = {"fill", "move", "selection", "comparison", "cast"}
_FACTORS = {"mat1", "mat2", "batch1", "batch2", "mat", "vec", "input", "weight", "grad_output", "query", "key", "value"}
# These set all of `self`, or take only its shape.
_IGNORES_SELF = re.compile(
    r"copy|fill|zero|new_\w+|\w+_like|(uniform|normal|bernoulli|random|exponential|cauchy|geometric|log_normal)"
)
# These add each term to the result where it lies, and so in its type.
_ADDS_IN_PLACE = re.compile(
    r"embedding_dense_backward|index_add|scatter_(add|reduce)|_?(unsafe_)?index_put(_impl)?|col2im|cumsum"
    r"|\w*(pool|upsample|_pad|unfold|grid_sampler)\w*_backward"
)
# Later results are a kernel's own notes for its backward pass.
_KEPT_RESULTS = {
    re.compile(r"_scaled_dot_product\w+_backward|mkldnn_rnn_layer"): 3,
    re.compile(r"_linalg_slogdet|(_cudnn|miopen)_rnn"): 2,
    re.compile(r"_scaled_dot_product\w+|_embedding_bag\w*|_linalg_(det|solve_ex)|_?\w*ctc_loss|\w+_forward"): 1,
}


@dataclass(frozen=True)
class Operator:
    function: Any
    op_type: str
    """`aten.add_`."""
    name: str
    """`add`."""
    parameters: tuple[str, ...]
    """Those that may be given by position."""
    defaults: dict[str, Any]
    scalars: frozenset[str]
    written: frozenset[str]
    unread: frozenset[str]
    outs: frozenset[str]
    factors: frozenset[str]
    kind: str
    properties: tuple[str, ...]
    kept_results: int | None
    adds_in_place: bool
    is_seeded: bool
    is_composite: bool
    only_reshapes_in_place: bool

    @property
    def is_exact(self) -> bool:
        return self.kind in _EXACT_KINDS

    @property
    def only_allocates(self) -> bool:
        return self.kind == "fill" and "empty" in self.name

    @property
    def is_builtin(self) -> bool:
        return self.op_type.startswith(("aten.", "prims."))


def _kind_of(name: str, tags: Any) -> tuple[str, tuple[str, ...]]:
    for kind, properties, names in _ROWS:
        if re.fullmatch(names, name):
            return kind, properties
    return "function" if torch.Tag.pointwise in tags else "reduction", ("absolute_error",)


@cache
def operator_of(function: Any) -> Operator:
    schema = function._schema
    op_type = schema.name.replace("::", ".")
    is_aten = function.namespace == "aten"
    own_name = op_type.removeprefix("aten.")
    name = own_name.removesuffix("_").removeprefix("_foreach_")
    kind, properties = _kind_of(name, function.tags)
    written = {one.name for one in schema.arguments if one.alias_info and one.alias_info.is_write}
    outs = {one.name for one in schema.arguments if is_aten and one.kwarg_only and one.name in written}
    # The samplers read `self` unless they work in place.
    ignores_self = _IGNORES_SELF.fullmatch(name) and ("self" in written or "_" in name.strip("_"))
    return Operator(
        function=function,
        op_type=op_type,
        name=name,
        parameters=tuple(one.name for one in schema.arguments if not one.kwarg_only),
        defaults={one.name: one.default_value for one in schema.arguments},
        scalars=frozenset(one.name for one in schema.arguments if re.search("number|Tensor", str(one.type))),
        written=frozenset(written),
        unread=frozenset(outs | ({"self"} if ignores_self else set())),
        outs=frozenset(outs),
        factors=frozenset(_FACTORS | ({"self"} if name in ("mm", "bmm", "mv") else set()) if kind == "product" else ()),
        kind=kind,
        properties=properties,
        kept_results=next((count for names, count in _KEPT_RESULTS.items() if names.fullmatch(name)), None),
        adds_in_place=bool(_ADDS_IN_PLACE.fullmatch(name)),
        is_seeded=torch.Tag.nondeterministic_seeded in function.tags,
        is_composite=is_aten and function._can_decompose() and not function.has_kernel_for_any_dispatch_key(_BACKENDS),
        only_reshapes_in_place=torch.Tag.inplace_view in function.tags or name in ("set", "record_stream"),
    )


_KEYS = torch._C.DispatchKey
_BACKENDS = torch._C.DispatchKeySet(_KEYS.CPU) | torch._C.DispatchKeySet(_KEYS.CUDA)
