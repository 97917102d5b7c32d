"""Writing plans, and ticking their boxes."""
