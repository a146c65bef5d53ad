"""Dot products of groups of four bytes, by the best instruction that the CPU has.

Every form gives the same integers, for bytes within `MAX_BYTE` of zero, if the first two of each
four add up to within `MAX_BYTE_PAIR` of zero, and so do the last two. AVX2 sets these limits: it
adds pairs of products in int16.
"""

from typing import Any

from llvmlite import ir

from ..runtime.numba_internals import FEATURES, REGISTER_BYTES
from ..runtime.targets import FORCED_REGISTER_BYTES
from .type import call_llvm, concatenate, shuffle

# Their product is under 2**14. In this ratio, both limits bind about equally for wide rows.
MAX_BYTE = 111
MAX_BYTE_PAIR = 147

_BYTE, _SHORT, _INT = map(ir.IntType, (8, 16, 32))


def _as(builder: Any, vector: Any, element: Any) -> Any:
    count = vector.type.count * vector.type.element.width // element.width
    return builder.bitcast(vector, ir.VectorType(element, count))


def _vnni(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return call_llvm(builder, f"x86.avx512.vpdpbusd.{8 * REGISTER_BYTES}", c.type, c, a, b)


def _avx2(builder: Any, a: Any, b: Any, c: Any) -> Any:
    shorts = ir.VectorType(_SHORT, 16)
    operands = _as(builder, a, _BYTE), _as(builder, b, _BYTE)
    pairs = call_llvm(builder, "x86.avx2.pmadd.ub.sw", shorts, *operands)
    return builder.add(c, call_llvm(builder, "x86.avx2.pmadd.wd", c.type, pairs, shorts([1] * 16)))


def _arm(builder: Any, a: Any, b: Any, c: Any) -> Any:
    operands = c, _as(builder, a, _BYTE), _as(builder, b, _BYTE)
    return call_llvm(builder, "aarch64.neon.sdot.v4i32.v16i8", c.type, *operands)


def _portable(builder: Any, a: Any, b: Any, c: Any) -> Any:
    wide = ir.VectorType(_INT, 4 * c.type.count)
    products = builder.mul(*(builder.sext(_as(builder, x, _BYTE), wide) for x in (a, b)))
    for byte in range(4):
        c = builder.add(c, shuffle(builder, products, products, range(byte, wide.count, 4)))
    return c


def _choose() -> tuple[Any, int]:
    """A form, and the bytes that it takes at once. A forced width stands for a CPU without VNNI."""
    vnni = "+avx512vnni" if REGISTER_BYTES == 64 else "+avxvnni"
    if vnni in FEATURES and REGISTER_BYTES >= 32 and not FORCED_REGISTER_BYTES:
        return _vnni, REGISTER_BYTES
    if "+avx2" in FEATURES and REGISTER_BYTES >= 32:
        return _avx2, 32
    return _arm if "+dotprod" in FEATURES else _portable, 16


_FORM, _PIECE_BYTES = _choose()
# Whether one instruction does it all, which makes bytes twice as quick as int16.
HAS_DOT_BYTES = _FORM in (_vnni, _arm)
# The first operand's bytes must have this added. x86 reads them as unsigned.
BYTE_OFFSET = MAX_BYTE if _FORM in (_vnni, _avx2) else 0


def add_byte_products(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """Emit ``c`` plus, in each 32-bit lane, the four products of the bytes of `a` and `b`."""
    step = _PIECE_BYTES // 4
    pieces = (range(first, first + step) for first in range(0, c.type.count, step))
    return concatenate(
        builder,
        [_FORM(builder, *(shuffle(builder, x, x, part) for x in (a, b, c))) for part in pieces],
    )
