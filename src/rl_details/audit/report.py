"""A check's verdict, as data and as text for a terminal, a notebook or a failed test."""

import html
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rl_details.audit.catalogue import FAULTS, NOT_WRITTEN

__all__ = ["Finding", "Report"]

WIDTH = 96


@dataclass(frozen=True, eq=False)
class Finding:
    """One fault, with the smallest input that showed it."""

    fault: str
    inputs: Mapping[str, Any]
    expected: Any
    actual: Any  # None if the function gave nothing that can be compared
    detail: str = ""


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """True when the function passed, so ``assert report`` works and prints the findings."""

    check: str
    function: str
    n_inputs: int
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    variant: str | None = None  # which kind of reward scaler the function is

    @property
    def passed(self) -> bool:
        return not self.findings

    @property
    def faults(self) -> list[str]:
        return sorted({finding.fault for finding in self.findings})

    @property
    def headline(self) -> str:
        if self.faults == [NOT_WRITTEN]:
            return f"NOT WRITTEN YET: {self.function} raises {self.findings[0].detail}"
        subject = f"{self.check} audit of {self.function}"
        if not self.passed:
            return f"FAILED {subject}: {', '.join(self.faults)}"
        variant = f", as {self.variant}" if self.variant else ""
        return f"PASSED {subject}: right on {self.n_inputs} inputs{variant}"

    def assert_passed(self) -> None:
        """Raise an ``AssertionError`` that holds the whole report, unless it passed."""
        __tracebackhide__ = True  # pytest then points at the caller's line
        if not self.passed:
            raise AssertionError(str(self))

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        if self.faults == [NOT_WRITTEN]:
            return self.headline
        blocks = [self.headline, *self._evidence()]
        return "\n\n".join(blocks + [_wrap("Note: ", note) for note in self.notes])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        colour = "#009e73" if self.passed else "#d55e00"
        body = str(self).removeprefix(self.headline)
        return (
            f'<pre style="border-left: 4px solid {colour}; padding-left: 1em">'
            f"<b>{html.escape(self.headline)}</b>{html.escape(body)}</pre>"
        )

    def _evidence(self) -> list[str]:
        return [self._describe(finding) for finding in self.findings]

    def _describe(self, finding: Finding) -> str:
        fault = FAULTS[finding.fault]
        lines = [_wrap(f"{finding.fault}: ", fault.what, indent=2)]
        if finding.detail:
            lines.append(_wrap("  ", finding.detail))
        if finding.inputs:
            lines.append("  Smallest failing input:")
        lines += [
            _wrap(f"    {name} = ", _show(value), indent=8)
            for name, value in finding.inputs.items()
        ]
        for label, value in [("Expected", finding.expected), ("Actual", finding.actual)]:
            if value is not None:
                lines.append(_wrap(f"  {label + ':':10}", _show(value)))
        lines.append(_wrap("  Fix:      ", fault.fix))
        if fault.notebook:
            lines.append(f"  Why:      notebooks/{fault.notebook}")
        return "\n".join(lines)


def _wrap(label: str, text: str, indent: int | None = None) -> str:
    hanging = " " * (len(label) if indent is None else indent)
    return textwrap.fill(
        text, WIDTH, initial_indent=label, subsequent_indent=hanging, break_on_hyphens=False
    )


def _show(value: Any) -> str:
    """Python syntax, with the middle of a long list left out."""
    if isinstance(value, np.ndarray | np.generic):
        return _show(value.tolist())
    if isinstance(value, Mapping):
        return ", ".join(f"{name}={_show(item)}" for name, item in value.items())
    if not isinstance(value, list):
        return f"{value + 0.0:.6g}" if isinstance(value, float) else str(value)
    if len(value) <= 12:
        return f"[{', '.join(map(_show, value))}]"
    first, last = ", ".join(map(_show, value[:3])), _show(value[-1])
    return f"[{first}, ... {len(value) - 4} more ..., {last}]"
