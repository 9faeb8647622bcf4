"""Bounds on the work that a file can ask for."""

from dataclasses import dataclass

from inspector.errors import LimitError


@dataclass(slots=True)
class Limits:
    """Assign to a field of `inspector.limits` to raise it."""

    nodes: int = 1_000_000
    nesting: int = 64
    run_bytes: int = 8 << 30
    loop_iterations: int = 100_000
    archive_bytes: int = 4 << 30
    attachment_bytes: int = 256 << 20

    def enforce(self, name: str, amount: int, what: str) -> None:
        """Refuse `amount` if it passes the limit `name`; `what` says what it measures."""
        limit = getattr(self, name)
        if amount > limit:
            raise LimitError(
                f"{what}: {amount:,} is past the limit of {limit:,}. "
                f"To allow it, raise inspector.limits.{name}."
            )


limits = Limits()
