"""What jetpack promises, said as plainly as possible. It shares no code with the product and keeps no derived state:
readiness, roll-up and order are worked out from scratch whenever they are asked for.

Items are known by their titles, and time is in minutes.
"""

from tests.support.model.reloading import Reloading
from tests.support.model.review import Review


class Model(Review, Reloading):
    """Each public method is a step that the state machine also takes on a real store."""
