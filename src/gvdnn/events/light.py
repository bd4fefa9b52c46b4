"""Cherenkov light in water, as the collaboration's Monte Carlo has it."""

LIGHT_SPEED = 0.299792458  # m/ns, in vacuum; also a muon's
GROUP_INDEX = 1.37
GROUP_VELOCITY = LIGHT_SPEED / GROUP_INDEX  # m/ns
