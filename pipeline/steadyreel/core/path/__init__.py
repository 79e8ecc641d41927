"""From measured motion to the warps that take it out: looking ahead (plan.py) or not (online.py)."""
