"""One reading of a Keras model by the library."""

from octavo import _core
from octavo._links import Link, Pairs


class Copy:
    """It has a link for each of Keras's variables that it holds."""

    def __init__(self, core: _core.Model, link_class: type[Link]):
        self.core, self._link_class = core, link_class
        self.links: dict[int, Link] = {}

    def link(self, pairs: Pairs) -> list[Link]:
        """Returns those that are new."""
        new = {
            id(theirs): self._link_class(theirs, ours)
            for theirs, ours in pairs
            if id(theirs) not in self.links
        }
        self.links |= new
        return list(new.values())

    def optimizer_state(self) -> list[_core.Variable]:
        is_built = self.core.optimizer().built()
        return self.core.optimizer_variables([w for w in self.core.weights() if w.trainable() and is_built])

    def take_over(self, earlier: "Copy", with_optimizer: bool) -> None:
        self.core.continue_from(earlier.core)
        pairs = list(zip(self.core.recurrent_states(), earlier.core.recurrent_states(), strict=False))
        if with_optimizer and all(
            c.is_compiled() and not c.has_recorded_steps() for c in (self.core, earlier.core)
        ):
            if earlier.core.optimizer().built():
                self.core.optimizer_variables(
                    [weight for weight in self.core.weights() if weight.trainable()]
                )
            pairs += zip(self.optimizer_state(), earlier.optimizer_state(), strict=True)
        taken = {id(ours) for ours, _ in pairs}
        for key, link in self.links.items():
            if key in earlier.links:
                link.take_over(earlier.links[key])
            elif id(link.ours) not in taken:
                link.push()
        for ours, old in pairs:
            ours.assign_from(old)
