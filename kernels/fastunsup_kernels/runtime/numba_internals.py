"""Every use of Numba's private API. pyproject.toml caps Numba's version for this file's sake."""

import ctypes
import gc
import logging
import os
import pickle
from collections.abc import Callable
from functools import cache, reduce
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import caching, cgutils, codegen, registry, serialize
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic, overload
from numba.misc.appdirs import user_cache_dir
from numba.np.ufunc import parallel

from .cache import Store

# A child forked while another thread compiles would inherit a lock that nobody releases.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )

STORE = Store(numba.config.CACHE_DIR, user_cache_dir("fastunsup"))
_CACHE_LINE_BYTES = 64


def cpu_features() -> list[str]:
    """LLVM's flags for the CPU that Numba compiles for, such as ``+avx2``."""
    chosen = numba.config.CPU_FEATURES
    return (codegen.get_host_cpu_features() if chosen is None else chosen).split(",")


def cpu_name() -> str:
    return numba.config.CPU_NAME or codegen.ll.get_host_cpu_name()


@cache
def _count_keeping_gil() -> Any:
    address = ctypes.cast(parallel._get_num_threads, ctypes.c_void_p).value
    return ctypes.PYFUNCTYPE(ctypes.c_int)(address or 0)


def numba_thread_count() -> int:
    """`numba.get_num_threads`, without starting Numba's pool or giving up the GIL."""
    return _count_keeping_gil()() if parallel._is_initialized else numba.config.NUMBA_NUM_THREADS


def mask_numba_threads(count: int) -> None:
    """`numba.set_num_threads`, for a pool that has started, without taking its locks."""
    parallel._set_num_threads(count)


@cache
def _announce_compiling() -> None:
    logging.getLogger("fastunsup").warning(
        "fastunsup is compiling kernels for a first call, which takes some seconds. "
        "`python -m fastunsup precompile` does this ahead of time."
    )


def _as_writable(kind: Any) -> Any:
    if isinstance(kind, types.Array):
        return kind.copy(readonly=False)
    if isinstance(kind, types.BaseTuple):
        return getattr(kind, "instance_class", None), *map(_as_writable, kind)
    return kind


class _Cache(caching.NullCache):
    """Unless `strict`, one payload serves read-only and writable arrays: their code is the same."""

    def __init__(self, name: str, strict: bool) -> None:
        self.name = name
        self.strict = strict

    def _key(self, arguments: Any, context: Any) -> str:
        arguments = tuple(arguments if self.strict else map(_as_writable, arguments))
        return repr((arguments, context.codegen().magic_tuple(), numba.config.BOUNDSCHECK))

    def load_overload(self, signature: Any, context: Any) -> Any:
        arguments = getattr(signature, "args", signature)
        payload = STORE.read(self.name, self._key(arguments, context))
        if payload is None:
            _announce_compiling()
            return None
        context.refresh()
        compiled = CompileResult._rebuild(context, *pickle.loads(payload))
        compiled.fndesc.argtypes = tuple(arguments)
        return compiled._replace(signature=compiled.signature.replace(args=tuple(arguments)))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            raise RuntimeError(f"{self.name} refers to an address, so it cannot be cached.")
        key = self._key(compiled.signature.args, compiled.target_context)
        STORE.write(self.name, key, serialize.dumps(compiled._reduce()))


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Numba would also build a pass manager for each function that is only declared."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                manager, builder = self._codegen._function_pass_manager()
                manager.run(function, builder)


class _LinkOnlyLibrary(_Library):
    """A function that only compiled code calls. Numba copies such a callee into each caller, so
    optimising it and making machine code at every level of the calls would be wasted."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda *_: None)  # there is no machine code to patch


class _Compiler(Compiler):
    def __init__(self, typing: Any, target: Any, _: Any, *args: Any) -> None:
        library = _Library(target.codegen(), "entry")
        library.enable_object_caching()
        super().__init__(typing, target, library, *args)


class _LinkOnlyCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, _: Any, *args: Any) -> None:
        super().__init__(typing, target, _LinkOnlyLibrary(target.codegen(), "callee"), *args)


class _Dispatcher(registry.CPUDispatcher):
    def compile(self, signature: Any) -> Any:
        """With the garbage collector paused: its passes over the syntax trees take a tenth."""
        with global_compiler_lock:
            collecting = gc.isenabled()
            gc.disable()
            try:
                return super().compile(signature)
            finally:
                if collecting:
                    gc.enable()

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would compile the callee again for each constant that a caller passes.
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


def njit(function: Callable[..., Any], *, runnable: bool, allocates: bool, **options: Any) -> Any:
    """`numba.njit` with our cache, and without reference counting unless it `allocates`."""
    options |= {"nopython": True, "_nrt": allocates}
    pipeline = _Compiler if runnable else _LinkOnlyCompiler
    dispatcher = _Dispatcher(function, targetoptions=options, pipeline_class=pipeline)
    # The cache is stamped with this package's source, so it cannot vouch for other code.
    if runnable and function.__module__.startswith("fastunsup_kernels."):
        name = f"{function.__module__}.{function.__qualname__.replace('.', '-')}"
        # Public functions refuse a read-only output as they compile.
        dispatcher._cache = _Cache(name, strict=name.startswith("fastunsup_kernels.api."))
    return dispatcher


def inline_overload(function: Callable[..., Any]) -> Any:
    """`numba.extending.overload`, for code that is inlined and counts no references."""
    return overload(function, strict=False, jit_options={"forceinline": True, "_nrt": False})


def compile_as(wrapper: Any, dispatcher: Any) -> None:
    """Make compiled code that calls `wrapper` call `dispatcher`."""
    wrapper._numba_type_ = dispatcher._numba_type_


def c_address(dispatcher: Any, *argument_types: Any) -> int:
    """Compile a function and return the address at which it follows C's calling convention."""
    with global_compiler_lock:
        dispatcher.compile(argument_types)
    compiled = dispatcher.overloads[argument_types]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_cfunc_wrapper_name)


# The functions from here on emit LLVM IR, inside an intrinsic.


def array_parts(context: Any, builder: Any, kind: Any, value: Any) -> tuple[Any, list[Any], Any]:
    """An array's data pointer, its shape, and its number of elements."""
    array = context.make_array(kind)(context, builder, value)
    return array.data, unpack_tuple(builder, array.shape), array.nitems


def unpack_tuple(builder: Any, value: Any) -> list[Any]:
    return cgutils.unpack_tuple(builder, value)


def bounds_checked(context: Any) -> bool:
    return context.enable_boundscheck


def check_indices(context: Any, builder: Any, indices: list[Any], size: Any) -> None:
    """With one branch for them all, which compiles sooner than Numba's two for each."""
    outside = [builder.icmp_unsigned(">=", index, size) for index in indices]
    with cgutils.if_unlikely(builder, reduce(builder.or_, outside)):
        context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))


def new_array(context: Any, builder: Any, kind: Any, shape: list[Any], data: Any = None) -> Any:
    """A C-contiguous view of `data`, or else a new array that starts on a cache line."""
    spans = [cgutils.intp_t(kind.dtype.bitwidth // 8)]
    for size in reversed(shape):
        spans.insert(0, builder.mul(spans[0], size))
    memory = None
    if data is None:
        memory = context.nrt.meminfo_alloc_aligned(builder, spans[0], _CACHE_LINE_BYTES)
        data = context.nrt.meminfo_data(builder, memory)
    array = context.make_array(kind)(context, builder)
    data = builder.bitcast(data, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=spans[1:], itemsize=spans[-1], meminfo=memory
    )
    return array._getvalue()


def declare_function(builder: Any, name: str, kind: Any) -> Any:
    return cgutils.get_or_insert_function(builder.module, kind, name)


def _borrow(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Detach arrays from their reference counts, for which all threads would contend."""
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        array.meminfo = cgutils.get_null_value(array.meminfo.type)
        return array._getvalue()
    if isinstance(kind, types.BaseTuple):
        members = zip(kind, cgutils.unpack_tuple(builder, value, len(kind)), strict=True)
        return context.make_tuple(builder, kind, [_borrow(context, builder, *m) for m in members])
    return value


# The fields of the frame that the threads of one call share.
_CURSOR, _ARGUMENTS, _ERROR_CODE, _ERROR_INFO = range(4)
# The entries of a cursor that time a call on Numba's pool.
_WORKED, _ELAPSED = 2, 3
KEEP_GIL, RELEASE_GIL = 0, 1


def _define_worker(context: Any, module: Any, frame_type: Any, compiled: Any) -> Any:
    """Define ``void worker(frame *)``, which claims and runs blocks until none is left."""
    kind = ir.FunctionType(ir.VoidType(), [frame_type.as_pointer()])
    worker = ir.Function(module, kind, module.get_unique_name("worker"))
    worker.linkage = "internal"
    worker.attributes.add("noinline")
    start, claim, run, done = (worker.append_basic_block() for _ in range(4))
    builder = ir.IRBuilder(start)
    field = [cgutils.gep_inbounds(builder, worker.args[0], 0, i) for i in range(4)]
    cursor = builder.load(field[_CURSOR])
    stop = builder.load(cgutils.gep_inbounds(builder, cursor, 1))
    builder.branch(claim)

    builder.position_at_end(claim)
    block = builder.atomic_rmw("add", cursor, cgutils.intp_t(1), "monotonic")
    builder.cbranch(builder.icmp_signed("<", block, stop), run, done)

    builder.position_at_end(run)
    arguments = [block, *cgutils.unpack_tuple(builder, builder.load(field[_ARGUMENTS]))]
    status, _ = context.call_internal_no_propagate(
        builder, compiled.fndesc, compiled.signature, arguments
    )
    with cgutils.if_unlikely(builder, status.is_error):
        builder.store(status.code, field[_ERROR_CODE])
        builder.store(status.excinfoptr, field[_ERROR_INFO])
        builder.branch(done)
    builder.branch(claim)

    builder.position_at_end(done)
    builder.ret_void()
    return worker


def _ticks(builder: Any) -> Any:
    kind = ir.FunctionType(ir.IntType(64), [])
    return builder.call(declare_function(builder, "llvm.readcyclecounter", kind), [])


@intrinsic
def run_blocks(typing: Any, body: Any, cursor: Any, spread: Any, threads: Any, args: Any) -> Any:
    """Call ``body(block, *args)`` for each block claimed from ``cursor = [next, stop]``.

    The caller holds the GIL. With `spread` at KEEP_GIL or RELEASE_GIL this thread does the work.
    Otherwise it is the address of ``void spread(worker, frame, threads)``, whose `prange` releases
    the GIL, and `cursor` has two more entries, zeros, which receive the clock ticks that the
    busiest thread worked and that the whole call took. An exception in any thread is raised here.
    """
    signature = typing.resolve_function_type(body, (types.intp, *args), {})

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        compiled = body.dispatcher.overloads[signature.args]
        context.add_linking_libs([compiled.library])
        shared = [
            context.make_array(cursor)(context, builder, values[1]).data,
            _borrow(context, builder, args, values[4]),
            ir.IntType(32)(0),
            context.call_conv._get_excinfo_argument(builder.function).type.pointee(None),
        ]
        frame = cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, shared))
        worker = _define_worker(context, builder.module, frame.type.pointee, compiled)
        python = context.get_python_api(builder)
        keeping, releasing, spreading, done = (builder.append_basic_block() for _ in range(4))
        choice = builder.switch(values[2], spreading)
        choice.add_case(KEEP_GIL, keeping)
        choice.add_case(RELEASE_GIL, releasing)

        builder.position_at_end(keeping)
        builder.call(worker, [frame])
        builder.branch(done)

        builder.position_at_end(releasing)
        thread_state = python.save_thread()
        builder.call(worker, [frame])
        python.restore_thread(thread_state)
        builder.branch(done)

        builder.position_at_end(spreading)
        kind = ir.FunctionType(cgutils.voidptr_t, [cgutils.intp_t] * 3).as_pointer()
        addresses = [builder.ptrtoint(p, cgutils.intp_t) for p in (worker, frame)]
        began = _ticks(builder)
        builder.call(builder.inttoptr(values[2], kind), [*addresses, values[3]])
        elapsed = builder.sub(_ticks(builder), began)
        builder.store(elapsed, cgutils.gep_inbounds(builder, shared[_CURSOR], _ELAPSED))
        builder.branch(done)

        builder.position_at_end(done)
        final = cgutils.unpack_tuple(builder, builder.load(frame))
        status = context.call_conv._get_return_status(builder, *final[_ERROR_CODE:])
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return types.void(body, cursor, types.intp, types.intp, args), emit


@intrinsic
def call_worker(typing: Any, worker: Any, frame: Any) -> Any:
    """Call the worker whose address and frame `run_blocks` handed to `spread`, and time it."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t]).as_pointer()
        frame = builder.inttoptr(values[1], cgutils.voidptr_t)
        cursor = builder.load(builder.bitcast(frame, cgutils.intp_t.as_pointer().as_pointer()))
        began = _ticks(builder)
        builder.call(builder.inttoptr(values[0], kind), [frame])
        worked = builder.sub(_ticks(builder), began)
        longest = cgutils.gep_inbounds(builder, cursor, _WORKED)
        builder.atomic_rmw("max", longest, worked, "monotonic")
        return context.get_dummy_value()

    return types.void(types.intp, types.intp), emit
