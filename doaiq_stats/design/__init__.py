"""Factors, spaces and the designs that fill them. Plots are in `doaiq_stats.design.plots`."""

from doaiq_stats.design.criterion import maxpro_criterion
from doaiq_stats.design.crossing import cross_array, paper_design, paper_space
from doaiq_stats.design.diagnostics import DesignDiagnostics, compare_designs, diagnose_design
from doaiq_stats.design.factors import Categorical, Continuous, Factor, Integer
from doaiq_stats.design.farthest_point import kennard_stone
from doaiq_stats.design.maxpro import maxpro_design
from doaiq_stats.design.mixture import Mixture
from doaiq_stats.design.simplex import segment_candidates, simplex_centroid, simplex_lattice
from doaiq_stats.design.space import Space

__all__ = [
    "Categorical",
    "Continuous",
    "DesignDiagnostics",
    "Factor",
    "Integer",
    "Mixture",
    "Space",
    "compare_designs",
    "cross_array",
    "diagnose_design",
    "kennard_stone",
    "maxpro_criterion",
    "maxpro_design",
    "paper_design",
    "paper_space",
    "segment_candidates",
    "simplex_centroid",
    "simplex_lattice",
]
