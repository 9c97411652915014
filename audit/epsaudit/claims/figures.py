"""A claim's own numbers in print."""

# A figure with up to so many digits was typed, and is shown in full. A longer one was computed.
_TYPED_DIGITS, _ROUNDED_DIGITS = 6, 4
# Sums such as 0.1 + 0.2 are off only beyond this many digits.
_EXACT_DIGITS = 12


def shown(value: float) -> float:
    """The number that stands for `value` in print."""
    return float(f"{value:.{_TYPED_DIGITS if _is_typed(value) else _ROUNDED_DIGITS}g}")


def figure(value: float) -> str:
    """Such as "0.25" or "≈ 0.6667". A rounded figure keeps its zeros, so that it never passes for exact."""
    return f"{value:g}" if _is_typed(value) else f"≈ {value:#.{_ROUNDED_DIGITS}g}".removesuffix(".")


def equation(symbol: str, value: float) -> str:
    """Such as "ε = 0.25" or "μ ≈ 0.6667"."""
    return f"{symbol} {'= ' * _is_typed(value)}{figure(value)}"


def _is_typed(value: float) -> bool:
    return float(f"{value:.{_TYPED_DIGITS}g}") == float(f"{value:.{_EXACT_DIGITS}g}")
