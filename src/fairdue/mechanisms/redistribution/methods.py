"""The solvers and baselines by name. The first is the default."""

from fairdue.mechanisms.redistribution.baselines import all_in, bri, fip, gca, wpr
from fairdue.mechanisms.redistribution.cgbd import cgbd
from fairdue.mechanisms.redistribution.dbr import dbr
from fairdue.mechanisms.redistribution.dual import dual
from fairdue.mechanisms.redistribution.intensity import planner
from fairdue.mechanisms.redistribution.mad_pg import mad_pg
from fairdue.mechanisms.redistribution.masl import masl

METHODS = {
    "dual": dual,
    "cgbd": cgbd,
    "dbr": dbr,
    "masl": masl,
    "mad-pg": mad_pg,
    "wpr": wpr,
    "gca": gca,
    "fip": fip,
    "all-in": all_in,
    "bri": bri,
    "planner": planner,
}
