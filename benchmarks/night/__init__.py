"""A bad night: two runs take a plan to a pull request while agents misbehave and the runs are killed.

See docs/testing.md. `plan.py` scripts the night, `driver.py` plays it, and `referee/` judges it.
"""
