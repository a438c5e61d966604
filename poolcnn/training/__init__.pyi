from .state import State as State
from .state import finish as finish
from .state import start as start
from .state import step as step
