"""laneq's operations on top of tasks, and the import of laneq's SQLite file.

A directive is a root task with no cap on its attempts. Its parent is the task that it `follows`, and its blockers are
`gates`. The few values that laneq shows and a task lacks are its `LaneqFields`, in a column of their own.
"""
