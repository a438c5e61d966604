import os

import jax
from hypothesis import HealthCheck, settings

# Several test processes share a GPU, so none may reserve most of its memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
jax.config.update("jax_numpy_rank_promotion", "raise")

# Compiles make single examples slow, so no profile has a deadline.
patient = settings(deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow])
settings.register_profile("ci", patient, max_examples=9, derandomize=True)
settings.register_profile("thorough", patient, max_examples=225)
settings.load_profile("ci")
