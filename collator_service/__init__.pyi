from ._shared import Matching as Matching
from ._shared import Release as Release
from ._shared import SidelightError as SidelightError
from .api import Collator as Collator
from .logs.options import LinkOptions as LinkOptions
from .logs.options import LogOptions as LogOptions
from .partners.terms import Terms as Terms
