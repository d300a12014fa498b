"""The collator's side: logs -> editions -> join -> methods -> gate."""

from typing import TYPE_CHECKING

from shared.exports import on_demand

if TYPE_CHECKING:
    from collator_service.collator import Collator as Collator
    from collator_service.logs.options import LinkOptions as LinkOptions
    from collator_service.logs.options import LogOptions as LogOptions
    from collator_service.partners.terms import Terms as Terms
    from shared.errors import SidelightError as SidelightError
    from shared.modes import Matching as Matching
    from shared.modes import Release as Release
else:
    __getattr__ = on_demand(
        __name__,
        {
            "Collator": "collator_service.collator",
            "LinkOptions": "collator_service.logs.options",
            "LogOptions": "collator_service.logs.options",
            "Matching": "shared.modes",
            "Release": "shared.modes",
            "SidelightError": "shared.errors",
            "Terms": "collator_service.partners.terms",
        },
    )
