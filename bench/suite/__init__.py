"""The benchmark runner. Modules in bench/rows/ describe what to measure, with these names."""

from .catalogue import catalogue
from .programs import Bench, Missing, output_of
from .row import Row, Shared

__all__ = ["Bench", "Missing", "Row", "Shared", "catalogue", "output_of"]
