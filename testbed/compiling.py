"""What the modules that numba compiles have in common."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

NONE = -1

Records = NDArray[Any]
Index = int | np.int64  # callers widen 32-bit numbers, or the function would be compiled for each width
F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Compile a function that allocates nothing. Counting references to its arrays would take most of its time."""
    return _compile(function, forceinline=False)


def inlined(function: F) -> F:
    """As `compiled`, for a function of an inner loop that is passed many arrays: a call would copy them all."""
    return _compile(function, forceinline=True)


def _compile(function: F, forceinline: bool) -> F:
    options = {"nogil": True, "error_model": "numpy", "_nrt": False, "forceinline": forceinline}
    try:
        return cast(F, njit(cache=True, **options)(function))
    except RuntimeError:  # nowhere to keep the compiled code, as for a user without a home
        return cast(F, njit(**options)(function))
