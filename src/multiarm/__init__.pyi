from .checks import InputError as InputError
from .logs.analysis import analyze as analyze
from .logs.evaluation import evaluate as evaluate
from .logs.replaying import replay as replay
from .logs.replaying import warm_start as warm_start
