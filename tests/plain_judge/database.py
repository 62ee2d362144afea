"""The resource outside the checkout: a folder that a suite's set-up makes and its tear-down drops."""


class Database:
    def __init__(self, outside):
        outside.mkdir()
        self.folder = outside / "database"
        self.log = outside / "events"
        self.log.touch()
        self.seen = 0

    def new_events(self):
        """Return each `create`, `drop` and `clash` since the last call."""
        events = self.log.read_text().split()
        new = events[self.seen :]
        self.seen = len(events)
        return new

    def misuse(self, may_clash):
        """Return what was done wrong with it since the last call, or None."""
        events = self.new_events()
        if self.folder.exists():
            return f"left the database behind: {events}"
        if "clash" in events and not may_clash:
            return f"made a run find the database of another: {events}"
        return None
