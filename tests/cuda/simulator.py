"""A stand-in for a GPU, which finds the faults that a real one would only sometimes show.

Kernels run in Triton's interpreter, and "CUDA" tensors lie in host memory. All work happens at
once, but each stream has a vector clock, and each load and store is checked. These are `faults`:

- a kernel touches memory that is not the card's: a host array, a freed tensor, past a tensor's end;
- a stream uses memory without having waited for another that used it before;
- a tensor is freed while a stream that torch does not know of may still use it;
- a copy that should not block starts from memory that is not pinned.
"""

import threading
import weakref
from bisect import bisect_right, insort
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cache, wraps

import torch
import triton.language as tl
from torch.utils._pytree import tree_leaves, tree_map_only
from triton.runtime import interpreter

DEVICE = torch.device("cuda", 0)
faults = []
uploads = []  # the bytes of each copy to the card

_lock = threading.RLock()
_finished = {}  # the clock of the host: what it has waited for


def _merge(clock, other):
    for stream, tick in list(other.items()):
        clock[stream] = max(clock.get(stream, 0), tick)


class Event:
    def __init__(self, **options):
        self.clock = {}

    def synchronize(self):
        _merge(_finished, self.clock)


class Stream:
    device = DEVICE

    def __init__(self, device=None, priority=0):
        self.clock = {self: 1}
        self.cuda_stream = id(self)

    def follows(self, stream, tick):
        return max(self.clock.get(stream, 0), _finished.get(stream, 0)) >= tick

    def record_event(self, event=None):
        event = event or Event()
        with _lock:
            event.clock = dict(self.clock)
            self.clock[self] += 1
        return event

    def wait_event(self, event):
        _merge(self.clock, event.clock)

    def wait_stream(self, stream):
        self.wait_event(stream.record_event())

    def synchronize(self):
        self.record_event().synchronize()
        self.synchronized = True

    def query(self):
        return True


DEFAULT = Stream()


class _Current(threading.local):
    stream = DEFAULT


_current = _Current()


def current_stream(device=None):
    return _current.stream


@contextmanager
def use_stream(stream):
    before, _current.stream = _current.stream, stream
    try:
        yield
    finally:
        _current.stream = before


class Block:
    """Memory on the card. With no `home`, it is a decoder's, which knows of no stream."""

    def __init__(self, start, size, home):
        self.start, self.end, self.home = start, start + size, home
        self.uses = {}
        self.recorded = {home}

    def use(self):
        own = _current.stream
        with _lock:
            if not all(own.follows(*use) for use in list(self.uses.items())):
                faults.append("a stream used memory without waiting for another")
            self.uses[own] = own.clock[own]

    def free(self):
        with _lock:
            if _blocks.get(self.start) is self:
                del _blocks[self.start]
                _starts.remove(self.start)
        reuser = self.home or DEFAULT
        for stream, tick in self.uses.items():
            if stream not in self.recorded and not reuser.follows(stream, tick):
                faults.append("memory was freed while another stream may still use it")


_blocks, _starts, _pinned = {}, [], weakref.WeakSet()


def allocate(owner, start, size, home):
    """Count memory as the card's for as long as `owner` lives."""
    block = Block(start, size, home)
    with _lock:
        if start not in _blocks:
            insort(_starts, start)
        _blocks[start] = block
    weakref.finalize(owner, block.free).atexit = False
    return block


def _block_at(address):
    with _lock:
        at = bisect_right(_starts, address) - 1
        return _blocks[_starts[at]] if at >= 0 else None


def _plain(tensor):
    with torch._C.DisableTorchFunctionSubclass():
        return tensor.as_subclass(torch.Tensor)


def _block_of(tensor):
    storage = _plain(tensor).untyped_storage()
    start = storage.data_ptr()
    return _blocks.get(start) or allocate(storage, start, storage.nbytes(), _current.stream)


def _on_card(tensor, written=True):
    block = _block_of(tensor)
    if written and tensor.numel():
        block.use()
    return _plain(tensor).as_subclass(CudaTensor)


_READS_BACK = {"item", "tolist", "equal", "allclose", "__bool__", "__float__", "__int__"}
_TAKES_HOST_TENSORS = {"copy_", "__getitem__", "__setitem__"}


class CudaTensor(torch.Tensor):
    is_cuda, is_cpu, device = True, False, DEVICE

    def get_device(self):
        return 0

    def record_stream(self, stream):
        _block_of(self).recorded.add(stream)

    def cpu(self):
        if self.numel():
            _block_of(self).use()
        _current.stream.record_event().synchronize()
        return _plain(self).clone()

    def numpy(self, *arguments, **options):
        raise TypeError("can't convert cuda:0 device type tensor to numpy")

    __array__ = numpy

    def __repr__(self):
        return f"cuda {_plain(self)!r}"

    @classmethod
    def __torch_function__(cls, function, types, arguments=(), options=None):
        name, options = function.__name__, dict(options or {})
        given = [leaf for leaf in tree_leaves((arguments, options)) if torch.is_tensor(leaf)]
        if "device" in options and _is_cuda(options["device"]):
            options["device"] = "cpu"
        with torch._C.DisableTorchFunctionSubclass():
            if name not in _TAKES_HOST_TENSORS and any(t.ndim and not t.is_cuda for t in given):
                raise RuntimeError(f"{name}: expected all tensors to be on the same device")
            result = function(*arguments, **options)
            if name == "copy_" and not arguments[0].is_cuda:
                _block_of(arguments[1]).use()
                return result
            storages = {tensor.untyped_storage().data_ptr() for tensor in given}
            made = [leaf for leaf in tree_leaves(result) if torch.is_tensor(leaf)]
            computes = any(t.untyped_storage().data_ptr() not in storages for t in made)
            in_place = name == "__setitem__" or (name[-2:] != "__" and name[-1] == "_")
            works = (computes and "empty" not in name) or in_place or "out" in options
            for tensor in given:
                if (works or name in _READS_BACK) and tensor.is_cuda and tensor.numel():
                    _block_of(tensor).use()
            return tree_map_only(torch.Tensor, lambda tensor: _on_card(tensor, works), result)


def _is_cuda(device):
    return type(device) is int or str(device).startswith("cuda")


def _factory(make):
    @wraps(make)
    def made(*arguments, device=None, pin_memory=False, **options):
        if device is None and arguments and isinstance(arguments[0], CudaTensor):
            device = DEVICE
        if not _is_cuda(device):
            tensor = make(*arguments, device=device, **options)
            if pin_memory:
                _pinned.add(tensor.untyped_storage())
            return tensor
        tensor = make(*arguments, **options)
        if make.__name__ == "empty":  # What no kernel writes should not look right by chance.
            return _on_card(tensor.fill_(77), written=False)
        return tensor if tensor.is_cuda else _on_card(tensor.clone())

    return made


def _to(tensor, *arguments, _original=torch.Tensor.to, **options):
    device, dtype, non_blocking, _ = torch._C._nn._parse_to(
        *arguments, **{key: value for key, value in options.items() if key != "copy"}
    )
    if device is None or not (tensor.is_cuda or _is_cuda(device)):
        return _original(tensor, *arguments, **options)
    if not _is_cuda(device):
        tensor = tensor.cpu()
    elif not tensor.is_cuda:
        if non_blocking and tensor.untyped_storage() not in _pinned:
            faults.append("an upload from memory that is not pinned blocks the host")
        uploads.append(tensor.nbytes)
        tensor = _on_card(tensor.clone())
    return _original(tensor, dtype or tensor.dtype)


def _checked(access, mask_at):
    def checked(builder, pointers, *rest, **options):
        addresses = pointers.data[rest[mask_at].data] if pointers.data.ndim else pointers.data
        if addresses.size:
            low, high = int(addresses.min()), int(addresses.max())
            item = max(pointers.get_element_ty().primitive_bitwidth // 8, 1)
            block = _block_at(low)
            if block is None or high + item > block.end or low % item:
                faults.append("a kernel touched memory that is not the card's")
                raise MemoryError(faults[-1])
            block.use()
        return access(builder, pointers, *rest, **options)

    return checked


def _splat(builder, shape, scalar, _original=interpreter.InterpreterBuilder.create_splat):
    """The interpreter labels a comparison with its operands' type, and would spread it as that."""
    if scalar.data.dtype == bool:
        scalar = interpreter.TensorHandle(scalar.data, tl.int1)
    return _original(builder, shape, scalar)


def _patch_tensor(tensor, scope, _original=interpreter._patch_lang_tensor):
    """Triton 3.6 takes a loop's bound from its array in a way that NumPy 2.4 refuses."""
    _original(tensor, scope)
    scope.set_attr(tensor, "__index__", lambda scalar: scalar.handle.data.item())


def _launch(kernel, *arguments, _original=interpreter.InterpretedFunction.run, **options):
    _prepared.clear()
    return _original(kernel, *arguments, **options)


def _call(function, *arguments, _original=interpreter.InterpretedFunction.__call__, **options):
    """Most of the interpreter's time goes on patching the language anew for every inner call."""
    if function.fn.__module__ in _prepared:
        return function.rewrite()(*arguments, **options)
    _prepared.add(function.fn.__module__)
    return _original(function, *arguments, **options)


_prepared = set()


def as_argument(value):
    """What the interpreter is given for a kernel's argument."""
    if torch.is_tensor(value):
        assert value.is_cuda, "a kernel was given a host tensor"
        return _plain(value)
    return value


@cache
def install():
    for name in ("empty", "zeros", "ones", "full", "arange", "tensor", "as_tensor", "asarray"):
        setattr(torch, name, _factory(getattr(torch, name)))
    torch.Tensor.to = _to
    torch.Tensor.cuda = lambda tensor, device=None: tensor.to(DEVICE)
    replacements = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "device": lambda device: nullcontext(),
        "Stream": Stream,
        "Event": Event,
        "stream": use_stream,
        "current_stream": current_stream,
        "default_stream": lambda device=None: DEFAULT,
    }
    for name, replacement in replacements.items():
        setattr(torch.cuda, name, replacement)
    builder = interpreter.InterpreterBuilder
    builder.create_masked_load = _checked(builder.create_masked_load, mask_at=0)
    builder.create_masked_store = _checked(builder.create_masked_store, mask_at=1)
    builder.create_splat = _splat
    interpreter._patch_lang_tensor = _patch_tensor
    # These checks triple the work of integer arithmetic, and only a debugging run looks at them.
    shared = interpreter.interpreter_builder
    shared.options = replace(shared.options, sanitize_overflow=False)
    interpreter.InterpretedFunction.run, interpreter.InterpretedFunction.__call__ = _launch, _call
