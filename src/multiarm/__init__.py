"""Multi-armed bandits: write a policy once, then simulate it, replay it on logs and run it live."""

import lazy_loader

# The names are listed in __init__.pyi. Each loads on first use, so importing stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
