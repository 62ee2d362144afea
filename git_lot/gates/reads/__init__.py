"""Which files of its tree a run depended on, so that it can stand for a tree that differs in others."""
