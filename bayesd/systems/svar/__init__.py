"""Structural vector autoregressions, identified by priors (Baumeister and Hamilton 2015, 2018)."""

from bayesd.systems.svar.ridge import precompile
from bayesd.systems.svar.system import StructuralVarSystem

build = StructuralVarSystem

__all__ = ["build", "precompile"]
