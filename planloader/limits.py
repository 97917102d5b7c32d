"""The largest plan that is read. Past a limit, the answer is a refusal that names it."""

MAX_BYTES = 50 * 1024 * 1024
MAX_ITEMS = 200_000
MAX_LEVELS = 32
MAX_TITLE_CHARACTERS = 2_000
MAX_DESCRIPTION_BYTES = 1024 * 1024
MAX_NAMES = 1_000
"""An item's skills, or its files."""
MAX_ESTIMATE_MINUTES = 10 * 365 * 24 * 60

# Bullets in descriptions are not items, so only a count far past MAX_ITEMS can be refused unread.
MAX_LIST_LINES = 5 * MAX_ITEMS
# One range such as "T001 to T900" stands for many edges.
MAX_DEPENDENCIES = 10 * MAX_ITEMS
