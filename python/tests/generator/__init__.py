"""Seeded random kernels and their inputs. `test_language_random.py` runs them."""

from .inputs import Program
from .language import LanguageWriter
from .loops import LoopWriter


def program(seed) -> Program:
    """The program with this seed. One in ten tries the front end, and the rest the passes."""
    return (LoopWriter if seed % 10 else LanguageWriter)(seed).program()
