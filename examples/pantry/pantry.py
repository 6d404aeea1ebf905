"""A small project, to follow one problem from its class to a verdict."""


class ShortageError(Exception):
    """There is less of an item than was asked for."""


class Pantry:
    """Amounts of food by name, within a total capacity."""

    def __init__(self, capacity):
        self.capacity = capacity
        self.amounts = {}

    def put(self, name, amount):
        """Store as much as fits, and return what is left over."""
        if amount <= 0:
            raise ValueError("the amount must be positive")
        room = self.capacity - sum(self.amounts.values())
        stored = min(amount, room)
        if stored:
            self.amounts[name] = self.amounts.get(name, 0) + stored
        return amount - stored

    def take(self, name, amount):
        """Remove that much. An item that runs out is forgotten."""
        present = self.amounts.get(name, 0)
        if amount > present:
            raise ShortageError(name)
        self.amounts[name] = present - amount
        if not self.amounts[name]:
            del self.amounts[name]

    def missing(self, recipe):
        """How much more of each item a recipe needs."""
        lacking = {}
        for name, amount in recipe.items():
            if amount > self.amounts.get(name, 0):
                lacking[name] = amount - self.amounts.get(name, 0)
        return lacking
