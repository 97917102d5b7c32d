"""Plans that an agent has written from another file, which is called the original here."""
