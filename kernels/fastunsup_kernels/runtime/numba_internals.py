"""Every use of Numba's private API. pyproject.toml caps Numba's version for this file's sake."""

import ctypes
import gc
import hashlib
import json
import logging
import os
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite import binding as llvm
from llvmlite import ir
from numba import _dynfunc, types
from numba.core import caching, cgutils, codegen, registry, serialize
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.environment import Environment
from numba.core.imputils import lower_constant as lower_constant
from numba.core.runtime import rtsys
from numba.extending import intrinsic, overload
from numba.misc.appdirs import user_cache_dir
from numba.np.ufunc import parallel, wrappers

from .cache import Store
from .signatures import describe, rebuild
from .sources import source_hash
from .targets import (
    FORCED_REGISTER_BYTES,
    levels_for,
    native_target,
    register_bytes,
    shipped_target,
)

# A child forked while another thread compiles would inherit a lock that nobody releases.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )

CACHE_LINE_BYTES = 64

_HOST_FEATURES = codegen.get_host_cpu_features()
_CHOSEN_FEATURES = numba.config.CPU_FEATURES
# The CPU that Numba compiles for, and LLVM's flags for it, such as ``+avx2``.
CPU_NAME = numba.config.CPU_NAME or llvm.get_host_cpu_name()
FEATURES = (_HOST_FEATURES if _CHOSEN_FEATURES is None else _CHOSEN_FEATURES).split(",")
REGISTER_BYTES = FORCED_REGISTER_BYTES or register_bytes(FEATURES)

STORE = Store(
    numba.config.CACHE_DIR,
    user_cache_dir("fastunsup"),
    native_target(CPU_NAME, FEATURES),
    list(map(shipped_target, levels_for(_HOST_FEATURES.split(","), REGISTER_BYTES))),
)

# A function's ``module.name``, and its argument types as JSON.
Job = tuple[str, str]
# Each is told of code that is about to be compiled. It may raise, or put that code in the store.
BEFORE_COMPILING: list[Callable[[Job], None]] = []
# The code that this process has asked for, in order.
REQUESTED: dict[Job, None] = {}
_STORED: dict[str, Any] = {}
_PUBLIC = "fastunsup_kernels.api."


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
def _announce_compiling(public: bool) -> None:
    remedy = "" if public else " `python -m fastunsup precompile` does this ahead of time."
    logging.getLogger("fastunsup").warning(
        "fastunsup is compiling kernels for a first call, which takes some seconds.%s", remedy
    )


def _fetch(job: Job) -> bytes | None:
    REQUESTED[job] = None
    if payload := STORE.read(*job):
        return payload
    if numba.config.DISABLE_JIT:
        raise RuntimeError(
            "fastunsup has to compile a kernel, and has no plain Python form of it: "
            "unset NUMBA_DISABLE_JIT."
        )
    for hook in BEFORE_COMPILING:
        hook(job)
    _announce_compiling(job[0].startswith(_PUBLIC))
    return STORE.read(*job)


def _keep(job: Job, compiled: Any, payload: bytes) -> None:
    if compiled.library.has_dynamic_globals:
        raise RuntimeError(f"{job[0]} refers to an address, so it cannot be cached.")
    STORE.write(*job, payload)


def _job(name: str, signature: Any, strict: bool) -> Job:
    arguments = getattr(signature, "args", signature)
    return name, json.dumps([describe(kind, strict) for kind in arguments])


def compile_job(job: Job) -> None:
    """See that its code is in the store. Nothing is run, so it may be for another CPU."""
    name, key = job
    if not STORE.read(name, key):
        import_module(name.rpartition(".")[0])
        _STORED[name].compile(tuple(map(rebuild, json.loads(key))))


class _LinkableCache(caching.NullCache):
    """For public functions, in Numba's own form, with the bitcode that callers link to."""

    def __init__(self, name: str) -> None:
        self.name = name

    def load_overload(self, signature: Any, context: Any) -> Any:
        # They refuse a read-only output as they compile, so the key is strict.
        if payload := _fetch(_job(self.name, signature, True)):
            context.refresh()
            return CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        _keep(_job(self.name, signature, True), compiled, serialize.dumps(compiled._reduce()))


@dataclass(frozen=True)
class _Called:
    """Stands among a public function's constants, which Numba pickles with every cached caller."""

    name: str
    signature: bytes  # pickled apart, as another release may lack its classes

    def __reduce__(self) -> Any:
        return _load_called, (self.name, source_hash(self.name.rpartition(".")[0]), self.signature)


def _load_called(name: str, source: bytes, signature: bytes) -> _Called:
    """Load what a cached caller links to, or make Numba compile that caller again.

    Users' caches name this function, so later releases must keep its place and its arguments.
    """
    module = name.rpartition(".")[0]
    if source != source_hash(module):
        # A gufunc's loop has a file of its own, with a copy of the old code and no constants.
        wrappers.GufWrapperCache.load_overload = lambda *_: None
        raise OSError(f"{name} has changed.")  # which Numba takes for a file that is gone
    import_module(module)
    _STORED[name].compile(pickle.loads(signature))
    return _Called(name, signature)


def _link_by_symbol(compiled: Any, job: Job) -> None:
    """Give callers a jump to the machine code. They would else optimise a copy, up to 3 times."""
    context, library, names = compiled.target_context, compiled.library, compiled.fndesc
    # Numba's own name holds a counter, which differs between processes.
    symbol = f"fastunsup_{hashlib.sha256(repr(job).encode()).hexdigest()[:24]}"
    llvm.add_symbol(symbol, library.get_pointer_to_function(names.mangled_name))
    module = context.create_module(symbol)
    context.declare_env_global(module, names.env_name)
    jump = context.declare_function(module, names)
    jump.linkage = "linkonce_odr"
    builder = ir.IRBuilder(jump.append_basic_block())
    builder.ret(builder.call(ir.Function(module, jump.function_type, symbol), jump.args))
    library._shared_module = llvm.parse_assembly(str(module))


def _machine_code(compiled: Any) -> bytes:
    """An entry point's object file, and what it takes to call it."""
    names = compiled.fndesc
    symbols = names.llvm_cpython_wrapper_name, names.llvm_cfunc_wrapper_name, names.env_name
    constants = compiled.environment.consts
    return pickle.dumps((compiled.library._get_compiled_object(), *symbols, constants), 4)


def _load_machine_code(payload: bytes, function: Any, context: Any) -> Any:
    """Numba's own loader would first import its whole compiler, and parse the code's bitcode."""
    code, python_symbol, c_symbol, environment_symbol, constants = pickle.loads(payload)
    rtsys.initialize(context)
    engine = context.codegen()._engine
    engine._ee.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    c_address = engine.get_function_address(c_symbol)
    if not (address := engine.get_function_address(python_symbol)):
        return None, c_address
    module = sys.modules[function.__module__]
    environment = Environment(vars(module))
    environment.consts[:] = constants
    context.codegen().set_env(environment_symbol, environment)
    entry = _dynfunc.make_function(module, function.__name__, "", address, environment, None)
    return entry, c_address


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Numba would also build a pass manager for each function that is only declared."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                manager, builder = self._codegen._function_pass_manager()
                manager.run(function, builder)

    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        if numba.config.OPT == 0:  # unused addresses of callees are left, and defeat the cache
            manager, builder = self._codegen._module_pass_manager(opt=1)
            manager.run(self._final_module, builder)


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


class _EntryLibrary(_Library):
    def _optimize_final_module(self) -> None:
        """Callees are hidden. Their names hold a counter, so code from two processes could have
        one name for different functions, and the loader would bind both to the first."""
        super()._optimize_final_module()
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = "private"


# Numba's passes for what kernels never hold: closures, `with`, array expressions, `literally`.
_UNUSED_PASSES = {
    "AnnotateTypes",
    "FindLiterallyCalls",
    "InlineClosureLikes",
    "InlineInlinables",
    "InlineOverloads",
    "LiteralPropagationSubPipelinePass",
    "LiteralUnroll",
    "MakeFunctionToJitFunction",
    "NopythonRewrites",
    "WithLifting",
}


class _Compiler(Compiler):
    _library_class: Any = _Library

    def __init__(self, typing: Any, target: Any, _: Any, *args: Any) -> None:
        library = self._library_class(target.codegen(), "fastunsup")
        library.enable_object_caching()
        super().__init__(typing, target, library, *args)

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        flags = self.state.flags
        if not flags.auto_parallel.enabled:
            # This pass marks where each reference ends, which matters only if they are counted.
            unused = _UNUSED_PASSES if flags.nrt else {*_UNUSED_PASSES, "IRLegalization"}
            pipeline.passes = [step for step in pipeline.passes if step[0].__name__ not in unused]
        return [pipeline]


class _LinkOnlyCompiler(_Compiler):
    _library_class = _LinkOnlyLibrary


class _EntryCompiler(_Compiler):
    _library_class = _EntryLibrary


class _Dispatcher(registry.CPUDispatcher):
    def compile(self, signature: Any) -> Any:
        """With the garbage collector paused: its passes over the syntax trees take a tenth."""
        with global_compiler_lock:
            collecting = gc.isenabled()
            gc.disable()
            try:
                return self._compile_or_load(signature)
            finally:
                if collecting:
                    gc.enable()

    def _compile_or_load(self, signature: Any) -> Any:
        return super().compile(signature)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would compile the callee again for each constant that a caller passes.
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


class _Public(_Dispatcher):
    """A function that users call. `check` sees its arguments' types before anything is compiled."""

    check: Callable[[tuple[Any, ...]], None]

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        """Defaults are filled in, as for compiled callers, so that both use the same code."""
        if keywords or len(args) < self.__code__.co_argcount:
            bound = self._compiler.pysig.bind(*args, **keywords)
            bound.apply_defaults()
            args = bound.args
        return super().__call__(*args)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        kinds = self._compiler.fold_argument_types(args, kws)[1]
        self.check(kinds)  # with their constants
        # One piece of code serves whichever arguments a caller leaves out.
        given = [numba.typeof(k.value) if isinstance(k, types.Omitted) else k for k in kinds]
        return super().get_call_template(given, {})

    def _compile_or_load(self, signature: Any) -> Any:
        arguments = tuple(signature)
        self.check(arguments)
        known = arguments in self.overloads
        function = super()._compile_or_load(arguments)
        if not known:
            compiled, name = self.overloads[arguments], self._cache.name
            compiled.environment.consts.append(_Called(name, serialize.dumps(arguments)))
            if not self.targetoptions["forceinline"]:
                _link_by_symbol(compiled, _job(name, arguments, True))
        return function


class _Entry(_Dispatcher):
    """A private function that Python calls. Only its machine code is stored, so compiled callers
    get a twin that is compiled into them."""

    def __init__(self, name: str, function: Any, options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=options, pipeline_class=_EntryCompiler)
        self._name = name
        self._ready: dict[Job, tuple[Any, int]] = {}
        self._twin: Any = None

    @property
    def _numba_type_(self) -> Any:
        if self._twin is None:
            options = self.targetoptions | {"no_cpython_wrapper": True, "nogil": True}
            self._twin = _Dispatcher(self.py_func, {}, options, _LinkOnlyCompiler)
        return self._twin._numba_type_

    def code_for(self, arguments: tuple[Any, ...]) -> tuple[Any, int]:
        """The function that Python calls, and the address that C does, for those that it has."""
        job = _job(self._name, arguments, False)
        if job not in self._ready:
            if payload := _fetch(job):
                self._ready[job] = _load_machine_code(payload, self.py_func, self.targetctx)
            else:
                super()._compile_or_load(arguments)
                compiled = self.overloads[arguments]
                _keep(job, compiled, _machine_code(compiled))
                c_symbol = compiled.fndesc.llvm_cfunc_wrapper_name
                c_address = compiled.library.get_pointer_to_function(c_symbol)
                self._ready[job] = compiled.entry_point, c_address
        return self._ready[job]

    def _compile_or_load(self, signature: Any) -> Any:
        arguments = tuple(signature)
        function = self.code_for(arguments)[0]
        if function and arguments not in self.overloads:
            typed = types.none(*arguments)
            self.add_overload(
                SimpleNamespace(signature=typed, entry_point=function, objectmode=False)
            )
        return function


def njit(function: Callable[..., Any], *, runnable: bool, allocates: bool, **options: Any) -> Any:
    """`numba.njit` with our cache, and without reference counting unless it `allocates`."""
    options |= {"nopython": True, "_nrt": allocates}
    name = f"{function.__module__}.{function.__qualname__.replace('.', '-')}"
    # The store knows only this package's source, so it cannot vouch for other code.
    if not (runnable and name.startswith("fastunsup_kernels.")):
        return _Dispatcher(function, {}, options, _Compiler if runnable else _LinkOnlyCompiler)
    if name.startswith(_PUBLIC):
        _STORED[name] = _Public(function, {}, options, _Compiler)
        _STORED[name]._cache = _LinkableCache(name)
    else:
        _STORED[name] = _Entry(name, function, options)
    return _STORED[name]


def inline_overload(function: Callable[..., Any]) -> Any:
    """`numba.extending.overload`, for code that is inlined and counts no references."""
    return overload(function, strict=False, jit_options={"forceinline": True, "_nrt": False})


def compile_as(wrapper: Any, dispatcher: Any) -> None:
    """Make compiled code that calls `wrapper` call `dispatcher`."""
    wrapper._numba_type_ = dispatcher._numba_type_
    wrapper._dispatcher = dispatcher  # the type's reference to it is weak


def c_address(dispatcher: Any, *argument_types: Any) -> int:
    """Compile a function and return the address at which it follows C's calling convention."""
    with global_compiler_lock:
        return dispatcher.code_for(argument_types)[1]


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
        memory = context.nrt.meminfo_alloc_aligned(builder, spans[0], CACHE_LINE_BYTES)
        data = context.nrt.meminfo_data(builder, memory)
    array = context.make_array(kind)(context, builder)
    data = builder.bitcast(data, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=spans[1:], itemsize=spans[-1], meminfo=memory
    )
    return array._getvalue()


def array_span(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """The address of an array's lowest byte and of that past its highest. Equal if it is empty."""
    array = context.make_array(kind)(context, builder, value)
    low = builder.ptrtoint(array.data, cgutils.intp_t)
    high = builder.add(low, array.itemsize)
    zero = cgutils.intp_t(0)
    shape, strides = unpack_tuple(builder, array.shape), unpack_tuple(builder, array.strides)
    for size, stride in zip(shape, strides, strict=True):
        reach = builder.mul(builder.sub(size, cgutils.intp_t(1)), stride)
        back = builder.icmp_signed("<", reach, zero)
        low = builder.add(low, builder.select(back, reach, zero))
        high = builder.add(high, builder.select(back, zero, reach))
    filled = builder.icmp_signed(">", array.nitems, zero)
    return [builder.select(filled, end, zero) for end in (low, high)]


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
    if hasattr(kind, "contents"):  # a sealed value
        contents = _borrow(context, builder, kind.contents, builder.extract_value(value, 0))
        return builder.insert_value(value, contents, 0)
    return value


@intrinsic
def borrowed(typing: Any, value: Any) -> Any:
    """An array, or a tuple of them, that counts no references. The caller must keep it alive."""
    return value(value), lambda context, builder, _, values: _borrow(
        context, builder, value, values[0]
    )


@intrinsic
def as_read_only(typing: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        if context.enable_nrt:
            context.nrt.incref(builder, array, values[0])
        return values[0]

    return array.copy(readonly=True)(array), emit


@intrinsic
def never_raising(typing: Any, function: Any, args: Any) -> Any:
    """``function(*args)``, for one that has no way to fail, without the test of whether it did.

    Numba counts references to a loop's views, atomically, if an error could leave that loop.
    """
    signature = typing.resolve_function_type(function, tuple(args), {})

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        compiled = function.dispatcher.overloads[signature.args]
        context.add_linking_libs([compiled.library])
        call = builder, compiled.fndesc, compiled.signature, unpack_tuple(builder, values[1])
        if bounds_checked(context):
            return context.call_internal(*call)
        return context.call_internal_no_propagate(*call)[1]

    return signature.return_type(function, args), emit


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
