"""One way of reading an image, with the networks that have learned it."""

from dataclasses import dataclass

from ...networks.network import Network
from ..views.patches import Patches
from ..views.scaled import Scaled
from ..views.view import View
from .link import Link


@dataclass(frozen=True, eq=False)
class Member:
    """A part of a model. The model's decisions are the sum of its members' decisions.

    Attributes:
        view: How an image becomes what the networks scan.
        networks: Those whose outputs are averaged.
        link: What turns their mean output into this member's decisions. It holds its weight.
        background: The index of a class that is not looked for, since it is the others' absence.
        augmentations: The names of the changes by which training varied the images.
        alarm: If set, the member is a guard, which has learned from `background` alone. This link
            gives its own decisions, and the model never finds that class likelier than they do.
    """

    view: View
    networks: tuple[Network, ...]
    link: Link
    background: int | None = None
    augmentations: tuple[str, ...] = ()
    alarm: Link | None = None

    def __post_init__(self) -> None:
        if any(net.head for net in self.networks):
            raise ValueError("a classifier reads its networks' score maps, so none can have a head")

    @property
    def shown_link(self) -> Link:
        """The link by which its windows compete with those of other members."""
        return self.alarm or self.link

    @property
    def locates(self) -> bool:
        """Whether it answers with the best of several windows, and so can say where a thing is."""
        return any(net.reduction == "max" and net.bounds != (1, 1) for net in self.networks)

    @property
    def scaled(self) -> Scaled | None:
        """The scale at which it reads images; None if it reads their frame."""
        view = self.view.scaled if isinstance(self.view, Patches) else self.view
        return view if isinstance(view, Scaled) else None
