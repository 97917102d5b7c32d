"""The operations that every front calls. `Coordinator` has the public ones, and `Service` adds the rest."""
