"""Computes and words numbers for diagnoses and checks."""

_LARGEST_SEARCH = 1 << 16
_LARGEST_POWER = 1 << 62


def power_of_two_dividing(total: int, at_most: int) -> int:
    """Returns the largest up to `at_most`.

    A parallel size must divide the heads too; 3 seldom does.
    """
    size = 1
    while size * 2 <= min(at_most, _LARGEST_POWER) and total % (size * 2) == 0:
        size *= 2
    return size


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def size(number_of_bytes: float) -> str:
    for unit, scale in (("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if abs(number_of_bytes) >= scale:
            amount = number_of_bytes / scale
            return f"{amount:.{0 if amount >= 100 else 1}f}".removesuffix(".0") + f" {unit}"
    return f"{number_of_bytes:.0f} bytes"


def largest_divisor(total: int, at_most: int) -> int:
    candidates = range(min(total, at_most, _LARGEST_SEARCH), 0, -1)
    return next((size for size in candidates if total % size == 0), 1)


def round_up(number: int, multiple: int) -> int:
    return -(-number // max(1, multiple)) * max(1, multiple)
