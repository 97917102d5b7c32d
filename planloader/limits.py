"""Size limits for a plan. A plan over a limit is refused with an error that names the limit."""

MAX_BYTES = 50 * 1024 * 1024
MAX_ITEMS = 200_000
MAX_LEVELS = 32
MAX_TITLE_CHARACTERS = 2_000
MAX_DESCRIPTION_BYTES = 1024 * 1024
MAX_NAMES = 1_000
"""The most skills, and the most files, that one item may have."""
MAX_ESTIMATE_MINUTES = 10 * 365 * 24 * 60

# Larger plans are generated, and are not searched for what loose sentences say.
MAX_ITEMS_FOR_PROSE = 1_000

# Checked before parsing. It is far above MAX_ITEMS because bullets in descriptions are not items.
MAX_LIST_LINES = 5 * MAX_ITEMS
# One range such as "T001 to T900" stands for many edges.
MAX_DEPENDENCIES = 10 * MAX_ITEMS
