"""Figures against their targets. A benchmark exits with 1 if any is missed."""


class Targets:
    def __init__(self) -> None:
        self.status = 0

    def at_least(self, name: str, value: float, target: float) -> None:
        self._report(name, value, f"at least {target:g}", value >= target)

    def at_most(self, name: str, value: float, target: float) -> None:
        self._report(name, value, f"at most {target:g}", value <= target)

    def _report(self, name: str, value: float, target: str, met: bool) -> None:
        print(f"  {'ok    ' if met else 'MISSED'} {name}: {value:.4g} ({target})", flush=True)
        self.status |= not met
