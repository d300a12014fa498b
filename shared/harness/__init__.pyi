from .pairs import Pair as Pair
from .pairs import pair as pair
from .processes import CommandError as CommandError
from .sample import write_sample as write_sample
