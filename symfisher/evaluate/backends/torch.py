"""The torch backend: the numpy backend's values, as tensors that can be differentiated.

A formula in scalars is differentiated by SymPy. One in arrays takes its derivatives from the plain
program on tensors, as long as that agrees with the value.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.autograd import forward_ad

from symfisher.errors import NotPortableError
from symfisher.evaluate.arguments import Arguments, is_array
from symfisher.evaluate.autodiff.libraries import TORCH
from symfisher.evaluate.autodiff.plain import Operations, plain_program
from symfisher.evaluate.backends.host import Host, agrees, spread
from symfisher.evaluate.compiled import CompiledFormula
from symfisher.evaluate.matrices.evaluator import MatrixEvaluator
from symfisher.evaluate.matrices.machine import Machine
from symfisher.result import Result


class TorchFormula(CompiledFormula):
    """A formula on tensors, for autograd and for `torch.func`."""

    def __init__(self, result: Result, backend: str = "torch") -> None:
        super().__init__(result, backend, _Engine)
        self._as_numbers = self._as_tensor

    def _as_tensor(self, name: str, value: Any) -> Any:
        if not torch.is_tensor(value):
            return self._arguments.as_doubles(name, value)
        return self._arguments.as_doubles(name, 1j) if value.is_complex() else value


compiled = TorchFormula


def _in_numpy(x: Any) -> Any:
    if not torch.is_tensor(x):
        return x
    return (x.float() if x.dtype == torch.bfloat16 else x).numpy(force=True)


def _is_followed(x: Any) -> bool:
    """Whether a derivative in it may be asked for."""
    if not (torch.is_tensor(x) and x.is_floating_point()):
        return False
    is_wrapped = torch.func.debug_unwrap(x) is not x
    return is_wrapped or x.requires_grad or forward_ad.unpack_dual(x).tangent is not None


class _Call(NamedTuple):
    """`kind` has the type and the device of the result."""

    host: Host
    names: Sequence[str]
    kind: dict[str, Any]

    def axes(self, position: int) -> int:
        return 2 * is_array(self.host.arguments.symbols[self.names[position]])


class _OnHost(torch.autograd.Function):
    """The formula at the points that are wanted, and 0 at the others."""

    @staticmethod
    def forward(call: _Call, shape: tuple[int, ...], wanted: Any, *values: Any) -> Any:
        host, passed = call.host, dict(zip(call.names, map(_in_numpy, values), strict=True))
        if wanted.all():
            doubles = {name: host.doubles(x)[()] for name, x in passed.items()}
            return torch.as_tensor(host.engine(doubles, tuple(wanted.shape)), **call.kind)
        return torch.as_tensor(host.at(shape, passed, _in_numpy(wanted)), **call.kind)

    @staticmethod
    def setup_context(context: Any, inputs: Sequence[Any], output: Any) -> None:
        context.call, _, wanted, *values = inputs
        context.shape = tuple(output.shape[wanted.ndim :])
        context.numbers = {k: x for k, x in enumerate(values) if not torch.is_tensor(x)}
        tensors = [wanted, *(x if torch.is_tensor(x) else None for x in values)]
        context.save_for_backward(*tensors)
        context.save_for_forward(*tensors)
        context.set_materialize_grads(False)

    @staticmethod
    def backward(context: Any, weights: Any) -> tuple[Any, ...]:
        def change(k: int, x: Any) -> Any:
            if weights is None or not context.needs_input_grad[3 + k]:
                return None
            terms = _along(context, context.saved_tensors, k, weights)
            total = terms.sum(tuple(range(-len(context.shape), 0))) if context.shape else terms
            total = spread((1,) * context.call.axes(k), total)
            return torch.broadcast_tensors(total, x)[0].sum_to_size(x.shape).to(x.dtype)

        return None, None, None, *(change(*x) for x in enumerate(context.saved_tensors[1:]))

    @staticmethod
    def jvp(context: Any, *changes: Any) -> Any:
        def along(k: int, change: Any) -> Any:
            change = abs(change).sum((-2, -1)) if context.call.axes(k) else change
            return _along(context, saved, k, spread(context.shape, change).to(**context.call.kind))

        # PyTorch turns forward mode off here, which would make its second derivatives 0.
        with forward_ad._set_fwd_grad_enabled(True):
            saved = [
                x if x is None else forward_ad.unpack_dual(x)[0] for x in context.saved_tensors
            ]
            return sum(along(k, x) for k, x in enumerate(changes[3:]) if x is not None)

    @staticmethod
    def vmap(info: Any, axes: Sequence[int | None], *inputs: Any) -> tuple[Any, int]:
        call, shape, wanted, *values = inputs
        rank = wanted.ndim - (axes[2] is not None)

        def in_front(x: Any, axis: int | None, own: int = 0) -> Any:
            if axis is None:
                return x
            x = x.movedim(axis, 0)
            return x.reshape(len(x), *[1] * (1 + rank + own - x.ndim), *x.shape[1:])

        wanted = in_front(wanted, axes[2])
        wanted = wanted.expand(info.batch_size, *wanted.shape[wanted.ndim - rank :])
        values = [in_front(x, axes[3 + k], call.axes(k)) for k, x in enumerate(values)]
        return _OnHost.apply(call, shape, wanted, *values), 0


def _along(context: Any, saved: Sequence[Any], position: int, weights: Any) -> Any:
    """The weighted slope in one argument. A weight of 0 masks a point at which that is nan."""
    (wanted, *tensors), call = saved, context.call
    values = [context.numbers.get(k, x) for k, x in enumerate(tensors)]
    if host := call.host.slopes.get(name := call.names[position]):
        slope = _OnHost.apply(call._replace(host=host), context.shape, wanted, *values)
    else:
        is_unknown = spread(context.shape, wanted) & (name in call.host.arguments.required)
        slope = torch.where(is_unknown, math.nan, 0).to(**call.kind)
    return weights * torch.where((weights == 0) & slope.isnan(), 0, slope)


class _Engine:
    def __init__(self, result: Result, arguments: Arguments) -> None:
        self._host, self._plain = Host(lambda: result, arguments), cache(plain_program)
        self._symmetric = result.domain.symmetric

    def __call__(self, values: dict[str, Any], batch: tuple[int, ...]) -> Any:
        tensors = list(filter(torch.is_tensor, values.values()))
        types = [x.dtype for x in tensors if x.is_floating_point()] or [torch.float64]
        device = next((x.device for x in tensors if x.device.type != "cpu"), "cpu")
        kind = {"dtype": reduce(torch.promote_types, types), "device": device}
        call, everywhere = _Call(self._host, tuple(values), kind), torch.ones(batch, dtype=bool)
        moving = [name for name, x in values.items() if _is_followed(x)]
        if not (moving and isinstance(self._host.engine, MatrixEvaluator)):
            return _OnHost.apply(call, (), everywhere, *values.values())
        fixed = (x.detach() if torch.is_tensor(x) else x for x in values.values())
        value = _OnHost.apply(call, (), everywhere, *fixed)
        shape = tuple(value.shape[len(batch) :])
        try:
            change, is_kept = self._changes(call, values, value.reshape(math.prod(batch), *shape))
        except NotPortableError:
            if self._host.slopes.keys() >= set(moving):
                return _OnHost.apply(call, shape, everywhere, *values.values())
            raise
        is_kept, change = is_kept.reshape(batch), change.reshape(value.shape)
        on_host = _OnHost.apply(call, shape, ~is_kept, *values.values())
        return torch.where(spread(shape, is_kept), value + change, on_host)

    def _changes(self, call: _Call, values: dict[str, Any], found: Any) -> tuple[Any, Any]:
        """Zeros that have the derivatives of the plain program, and whether those serve."""
        evaluator, symbols = self._host.engine, self._host.arguments.symbols
        sizes = {n: x for n, x in values.items() if symbols[n] in evaluator.sizes}
        if any(np.size(_in_numpy(size)) != 1 for size in sizes.values()):
            raise NotPortableError(
                "A size takes one number if the formula is to be differentiated."
            )
        names, fixed = (
            [n for n in values if n not in sizes],
            [np.float64(x) for x in sizes.values()],
        )
        case, shape = evaluator.for_sizes((*names, *sizes), [*names, *fixed])
        like = torch.zeros((), **call.kind)
        program = self._plain(case.problem, TORCH, len(names))
        machine = Machine(program, Operations(TORCH, torch.is_tensor, like), math.inf)

        def plain(inputs: Sequence[Any]) -> Any:
            return like.expand(shape) + torch.as_tensor(machine(*inputs, *fixed)[0], **call.kind)

        def at_point(value: Any, *inputs: Any) -> tuple[Any, Any]:
            is_kept = agrees(torch, plain([x.detach() for x in inputs]), value.reshape(shape))
            change = plain([TORCH.functions["only"](is_kept, x) for x in inputs])
            return change - change.detach(), is_kept

        batch = self._host.arguments.batch_shape(values)
        inputs, axes = [], []
        for name in names:
            x = torch.as_tensor(values[name], **call.kind)
            x = (x + x.mT) / 2 if symbols[name] in self._symmetric else x
            own = x.shape[-2:] if is_array(symbols[name]) else ()
            axes.append(None if x.shape == own else 0)
            inputs.append(x if x.shape == own else x.expand(batch + own).reshape(-1, *own))
        if not batch:
            return at_point(found, *inputs)
        return torch.vmap(at_point, (0, *axes))(found, *inputs)
