"""Python's own functions that kernels may call, written as kernels."""


def least(a: int, b: int) -> int:
    if b < a:
        a = b
    return a


def greatest(a: int, b: int) -> int:
    if b > a:
        a = b
    return a


def absolute(value: int) -> int:
    if value < 0:
        value = -value
    return value


def quotient(dividend: int, divisor: int) -> int:
    """`//` for a chip with no divider. The dividend is not negative, and the divisor is positive."""
    bit = 1
    while divisor <= dividend >> 3:
        divisor <<= 4
        bit <<= 4
    while divisor <= dividend >> 1:
        divisor <<= 1
        bit <<= 1
    result = 0
    while bit:
        if dividend >= divisor:
            dividend -= divisor
            result += bit
        divisor >>= 1
        bit >>= 1
    return result


def remainder(dividend: int, divisor: int) -> int:
    return dividend - dividend // divisor * divisor
