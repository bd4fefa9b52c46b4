"""A device that computes on the CPU, but keeps a GPU's rules and notes what a GPU would be asked to do.

Importing this changes torch for the whole process, so it belongs in a process of its own.
"""

import traceback
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch.optim import optimizer
from torch.utils import _foreach_utils, backend_registration
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten

# These launch nothing. Nor does any operator that only gives a view.
ALLOCATING = {aten.empty_like, aten.new_empty, aten.new_empty_strided, aten._unsafe_view}
# The host needs these operators' values, or the values decide the shape of the result.
WAITING = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


@dataclass
class Ledger:
    """What the device has been asked to do. Launches are counted by `part`, and waits by their line of code."""

    part: str = ""
    launches: Counter = field(default_factory=Counter)
    waits: Counter = field(default_factory=Counter)
    uploads: int = 0  # that the host does not wait for
    operators: set = field(default_factory=set)  # these two are never cleared
    in_float64: set = field(default_factory=set)

    def clear(self):
        self.launches, self.waits, self.uploads = Counter(), Counter(), 0


LEDGER = Ledger()


class Backend(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16]

    def is_current_stream_capturing(self):
        return False


backend_registration._setup_privateuseone_for_python_backend("pretend", Backend())
DEVICE = torch.device("pretend", 0)


class DeviceTensor(torch.Tensor):
    @staticmethod
    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset(), "dtype": held.dtype}
        tensor = cls._make_wrapper_subclass(cls, held.shape, device=DEVICE, **layout)
        tensor.held = held
        return tensor

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        leaves_device = kwargs.get("device") is not None and kwargs["device"].type == "cpu"
        _account(operator, args, kwargs, leaves_device)
        held_args, held_kwargs = tree_map_only(cls, lambda tensor: tensor.held, (args, kwargs))
        if "device" in kwargs:
            held_kwargs["device"] = torch.device("cpu")
        result = operator(*held_args, **held_kwargs)
        if leaves_device:
            return result
        if any(getattr(leaf, "dtype", None) == torch.float64 for leaf in tree_leaves(result)):
            LEDGER.in_float64.add(_caller())
        given = {id(tensor.held): tensor for tensor in tree_leaves((args, kwargs)) if isinstance(tensor, cls)}
        if operator._schema.is_mutable:
            return tree_map_only(torch.Tensor, lambda held: given.get(id(held), held), result)
        return tree_map_only(torch.Tensor, cls, result)

    def tolist(self):
        return self.cpu().tolist()

    def __repr__(self):
        return f"DeviceTensor({self.held})"

    def __reduce_ex__(self, protocol):
        return self.cpu().__reduce_ex__(protocol)


def _account(operator, args, kwargs, leaves_device):
    """Note one call in the ledger, or refuse it as CUDA would."""
    name = operator.overloadpacket
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    on_host = [tensor for tensor in tensors if tensor.is_cpu and tensor.ndim]
    if leaves_device or (name is aten.copy_ and args[0].is_cpu):
        LEDGER.waits[_caller()] += 1
        return
    if name is aten.copy_ and args[1].is_cpu:
        if args[2:] == (True,) or kwargs.get("non_blocking"):
            LEDGER.uploads += 1
        else:
            LEDGER.waits[_caller()] += 1
        return
    if name in INDEXING and not args[0].is_cpu:
        waits = on_host or any(index is not None and index.dtype == torch.bool for index in args[1])
    elif on_host and name is not aten._has_compatible_shallow_copy_type:
        raise RuntimeError(f"{operator} has tensors on two devices")
    else:
        waits = WAITING.intersection(operator.tags) and kwargs.get("output_size") is None
    if waits:
        LEDGER.waits[_caller()] += 1
    if not operator.is_view and name not in ALLOCATING:
        LEDGER.operators.add(operator.name().removeprefix("aten::"))
        one_by_one = "_foreach_" in operator.name() and not all(tensor.is_contiguous() for tensor in tensors)
        LEDGER.launches[LEDGER.part] += len(args[0]) if one_by_one else 1


def _caller():
    """Return the innermost line of gvdnn that is running."""
    for frame, line in traceback.walk_stack(None):
        if frame.f_globals["__name__"].startswith("gvdnn."):
            return f"{Path(frame.f_code.co_filename).name}:{line}"
    return "outside gvdnn"


def _factory(operator, launches):
    def make(*args, **kwargs):
        LEDGER.launches[LEDGER.part] += launches
        return DeviceTensor(operator(*args, **kwargs | {"device": "cpu"}))

    LIBRARY.impl(operator, make, "PrivateUse1")


# Torch builds every other new tensor, and every copy to the device, on these.
LIBRARY = torch.library.Library("aten", "IMPL")
for allocation in (aten.empty.memory_format, aten.empty_strided.default):
    _factory(allocation, launches=0)
for arange in (aten.arange.default, aten.arange.start, aten.arange.start_step):
    _factory(arange, launches=1)

torch._C._set_only_lift_cpu_tensors(True)  # torch.tensor(..., device=) then goes through an ordinary copy
torch.autograd.set_multithreading_enabled(False)
torch._C._InferenceMode = lambda mode: torch.no_grad()  # it would hide the operators inside composite ones
for module in (_foreach_utils, optimizer):  # they treat a GPU's tensors in lists
    module._foreach_supported_types.append(DeviceTensor)
