"""Compiling the inner loops that NumPy cannot express."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile a function at its first call. It runs without the GIL, and so beside a network.

    numba notices changes to a function's own file alone, so a compiled function calls none from another file.
    """
    try:
        return cast(Function, njit(cache=True, nogil=True)(function))
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return cast(Function, njit(nogil=True)(function))
