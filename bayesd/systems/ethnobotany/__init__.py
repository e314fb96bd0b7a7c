"""Ethnobotany: indices of the importance of species, their Bayesian bootstrap, and cultural consensus."""

from bayesd.language.data import Data
from bayesd.schemas.ethnobotany import Ethnobotany
from bayesd.systems.ethnobotany.system import EthnobotanySystem


def build(request: Ethnobotany, data: Data) -> EthnobotanySystem:
    return EthnobotanySystem(request, data)
